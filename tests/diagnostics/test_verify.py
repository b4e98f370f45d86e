"""`ncnnpy verify`, and the flag and the card key that it proposes."""

import json
from pathlib import Path

import numpy as np
import pytest

from ncnnpy.diagnostics.verify import relative_error
from ncnnpy.gpu.run.program import GpuProgram
from tests.runtime.test_precision import PRODUCT, overflowing
from tests.test_cli import ncnnpy_command
from tests.wheel import Network, line

FP16 = ("--device", "vulkan", "--precision", "fp16-storage")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(network):
    Path("m.param").write_bytes(network.param)
    Path("m.bin").write_bytes(network.bin)
    np.save("x.npy", network.feed["in"])
    return network


def verify(*flags, status):
    return json.loads(ncnnpy_command("verify", "m.param", "x.npy", "--json", *flags, status=status).stdout)


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([3, 4.5], [[3, 4]], 0.1),
        ([1, -np.inf], [1, -np.inf], 0),
        ([0.5], [0], 0.5),
        ([np.nan, 1], [1, 1], np.inf),
        ([1, 1], [np.nan, 1], np.inf),
        ([1, 1], [1], np.inf),
    ],
)
def test_relative_error(got, want, error):
    assert relative_error(np.array(got), np.array(want)) == pytest.approx(error)


@pytest.mark.parametrize("last", ["Noop", "Sigmoid"])
def test_it_names_the_layer_that_overflows_and_proposes_it(last):
    write(overflowing(last=last))
    report = verify(*FP16, status=1)
    assert (report["passed"], report["error"], report["first_wrong"]) == (False, None, "innerproduct_a")
    assert report["keep_fp32"] == ["innerproduct_a"]
    assert verify(*FP16, "--keep-fp32", "innerproduct_a", status=0)["error"] == report["error_if_kept"] < 0.01


def test_the_proposal_works_as_a_flag_and_in_a_card():
    network = write(overflowing())
    text = ncnnpy_command("verify", "m.param", "x.npy", *FP16, status=1).stdout
    assert "the first to go wrong is InnerProduct 'innerproduct_a': it is too large for fp16" in text
    run = ("run", "m.param", "x.npy", *FP16, "-o", "out.npz")
    assert "ncnnpy verify" in ncnnpy_command(*run, status=1).stderr
    ncnnpy_command(*run, *text.split()[-2:], "--save-card")
    ncnnpy_command(*run)
    assert relative_error(np.load("out.npz")["out"], network.expected()["out"]) < 0.01


def test_weights_that_are_too_large():
    lines = [line("InnerProduct", "in", "a", **PRODUCT), line("AbsVal", "a", "out")]
    write(Network(lines, {"in": np.full(4, 2**-10)}, weights={"weight_data": 1e5}))
    report = verify(*FP16, status=1)
    assert (report["first_wrong"], report["keep_fp32"]) == ("innerproduct_a", ["innerproduct_a"])


def test_a_wrong_device_is_not_blamed_on_fp16(monkeypatch):
    write(Network([line("AbsVal", "in", "out")], {"in": np.float32([-1, 2])}))
    assert verify(*FP16, status=0)["passed"]
    run = GpuProgram.run
    monkeypatch.setattr(GpuProgram, "run", lambda *arguments: [x + 1 for x in run(*arguments)])
    report = verify(*FP16, status=1)
    assert (report["first_wrong"], report["keep_fp32"]) == ("absval_out", None)


def test_against_the_arrays_of_the_source_framework():
    write(overflowing())
    right = {"a": np.full((1, 4), 80000), "out": np.full((1, 4), 0.96)}
    flags = ("--device", "cpu", "--against", "ref.npz")
    np.savez("ref.npz", **right)
    assert [x["blob"] for x in verify(*flags, status=0)["blobs"]] == ["a", "out"]
    np.savez("ref.npz", a=right["a"] * 2, out=right["out"] * 2)
    report = verify(*flags, status=1)
    assert (report["first_wrong"], report["error"]) == ("innerproduct_a", pytest.approx(0.5))
    np.savez("ref.npz", output=right["out"])
    assert (
        "'output' is no blob. Outputs: 'out'" in ncnnpy_command("verify", "m.param", "x.npy", *flags, status=1).stderr
    )


def test_the_cpu_is_not_compared_with_itself():
    write(overflowing())
    assert "--against" in ncnnpy_command("verify", "m.param", "x.npy", "--device", "cpu", status=1).stderr
