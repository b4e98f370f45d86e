"""Long-lived programs: closing, threads, fork and exit."""

import os
import sys
import weakref

import numpy as np
import pytest

import ncnnpy
from benchmarks.soak import Soak
from tests.gpu.child import output_of
from tests.wheel import Network, line

X = np.float32([-1, 2, -3])
ABSOLUTE = Network([line("AbsVal", "in", "out")], {"in": X})

_alive = []


def test_closing_frees_the_memory_and_keeps_the_results():
    large = np.tile(X, 1 << 16)
    with ABSOLUTE.load("vulkan") as net:
        result = net.run({"in": large})["out"]
        (upload,) = (
            weakref.ref(x) for pages in net._engine.segment({"in": large}).program.idle[0].pages.values() for x in pages
        )
    assert upload() is None
    np.testing.assert_array_equal(result, np.abs(large))
    net.close()
    with pytest.raises(ncnnpy.InputError, match="closed"):
        net.run({"in": X})


def test_a_short_soak():
    soak = Soak("vulkan", "fp32", sizes=20)
    soak.threaded(runs=400, threads=4)
    soak.cycles(8)
    assert soak.problems == []


def fork_and_exit_with_a_live_model():
    _alive.append(net := ABSOLUTE.load("vulkan"))
    net.run({"in": X})
    if not (child := os.fork()):
        for use in (lambda: net.run({"in": X}), lambda: net.run({"in": X[1:]}), lambda: ABSOLUTE.load("vulkan")):
            with pytest.raises(ncnnpy.DeviceError, match=r"after fork.*spawn"):
                use()
        net.close()
        sys.exit(ABSOLUTE.load("cpu").run({"in": X})["out"].tolist() != [1, 2, 3])
    sys.stdout.write(f"{os.waitpid(child, 0)[1]} {net.run({'in': X})['out'].tolist()}")


def test_use_after_fork_is_an_error_and_exit_is_clean():
    assert output_of(fork_and_exit_with_a_live_model, PYTHONWARNINGS="ignore") == "0 [1.0, 2.0, 3.0]"
