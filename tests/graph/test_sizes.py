"""One limit on a tensor's elements, which is met while the graph is built and so before anything is allocated."""

import numpy as np
import pytest

import ncnnpy
from ncnnpy.graph import build
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, attention, concat
from tests.wheel import Network, line

SIDE = 1 << 16


def ones(*shape):
    return Tensor.full(shape, 1)


def test_the_limit_itself_is_allowed():
    assert ones(2**31 - 1).size == 2**31 - 1


@pytest.mark.parametrize(
    "grow",
    [
        lambda: ones(2**31),
        lambda: ones(SIDE, 1) + ones(1, SIDE),
        lambda: ones(SIDE, 1) @ ones(1, SIDE),
        lambda: concat([ones(2**30)] * 2, 0),
        lambda: ones(1, 1).pad([(0, SIDE)] * 2),
        lambda: ones(SIDE, 1).take(ones(SIDE), 1),
        lambda: ones(1, 256, 256).conv(ones(SIDE, 1, 1, 1)),
        lambda: ones(1, 1, 1).pool(Reducer.MAX, (1, 1), (SIDE, SIDE), [(0, SIDE)] * 2),
        lambda: ones(1, 1, 1).resample(*[np.zeros((SIDE, 1, 2))] * 2),
        lambda: attention(*[ones(1, SIDE, 1)] * 3, None, 1),
    ],
)
def test_each_way_to_grow_is_refused(grow):
    with pytest.raises(ncnnpy.ShapeError, match="too large"):
        grow()


def test_a_batch_that_is_too_large_can_still_run_sample_by_sample():
    with pytest.raises(build.BatchError):
        build.full((2, 2**30), 0)


def test_an_input_that_is_too_large():
    net = Network([line("ReLU", "in", "out")], {"in": None}).load()
    with pytest.raises(ncnnpy.ShapeError, match="too large"):
        net.run({"in": np.broadcast_to(np.float32(0), (SIDE, SIDE))})


def test_seeded_weights_that_are_too_large():
    param = Network([line("MemoryData", "", "out", w=SIDE, h=SIDE)], {}).param
    with pytest.raises(ncnnpy.ModelError, match="65536, 65536"):
        ncnnpy.load(param, ncnnpy.SeededWeights(), device="cpu")
