"""Squeeze-and-excitation's mean and dense layers in two dispatches."""

import numpy as np
import pytest

import ncnnpy
from tests.gpu.test_limits import checked
from tests.graph.random_graphs import Sketch
from tests.wheel import assert_close


def block(shape=(43, 19, 15), hidden=10, convolutions=False, pooling_type=1, keep_hidden=False):
    s = Sketch("squeeze")
    x = s.input(*shape)
    mean = s.add("Pooling", x, shape=shape[:1], pooling_type=pooling_type, global_pooling=True)
    if convolutions:
        mean = s.add("Reshape", mean, shape=(shape[0], 1, 1), w=1, h=1, c=shape[0])

    def dense(x, outputs, activation):
        rest = {"bias_term": True, "activation_type": activation}
        if convolutions:
            return s.conv(x, outputs, **rest)
        size = outputs * x.shape[0]
        return s.add("InnerProduct", x, shape=(outputs,), num_output=outputs, weight_data_size=size, **rest)

    narrow = dense(mean, hidden, 1)
    s.add("BinaryOp", x, dense(narrow, shape[0], 4), op_type=2)
    return s.network(*[narrow] * keep_hidden)


def shaders(network, precision="fp32"):
    return [x.shader for x in checked(network.load("vulkan", precision), network).schedule.dispatches]


@pytest.mark.parametrize(
    ("network", "precision"),
    [
        (block(), "fp32"),
        (block(convolutions=True), "fp16"),
        (block((8, 2, 3), 3), "fp16-storage"),
        (block((300, 3, 3), 250), "fp32"),
    ],
    ids=["ragged", "convolutions", "tiny", "wide"],
)
def test_it_is_two_dispatches_with_the_wheels_answer(network, precision):
    assert [name for name in shaders(network, precision) if name != "map"] == ["squeeze", "squeeze"]


@pytest.mark.parametrize(
    "network",
    [block(pooling_type=0), block(keep_hidden=True), block((8, 3, 3), 257)],
    ids=["largest", "read-in-between", "too-wide"],
)
def test_what_only_resembles_it_stays(network):
    assert "squeeze" not in shaders(network)


def test_it_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("NCNNPY_WITHOUT", "squeeze")
    assert "squeeze" not in shaders(block())


def test_each_sample_of_a_batch_has_its_own_gate():
    network = block()
    feeds = [{blob: x * scale + shift for blob, x in network.feed.items()} for scale, shift in ((1, 0), (2, -3))]
    results = network.load("vulkan", "fp32").run_batch(feeds)
    for got, want in zip(results, network.load("cpu", "fp32").run_batch(feeds), strict=True):
        assert_close(got[network.outputs[0]], want[network.outputs[0]])


def test_an_input_beyond_fp16_is_reported():
    network = block()
    with pytest.raises(ncnnpy.PrecisionError):
        network.load("vulkan", "fp16").run({blob: np.full_like(x, 7e4) for blob, x in network.feed.items()})
