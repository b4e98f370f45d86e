"""Norms and reductions, against the wheel."""

import math

import numpy as np
import pytest

from ncnnpy.errors import ModelError, ShapeError
from tests.graph.random_graphs import Sketch
from tests.layers.builtin.sweeps import (
    CPU,
    RANKS,
    check_batch,
    on_shapes,
    one_layer,
    run,
    some_axes,
    some_axis,
    some_shape,
)
from tests.wheel import draw, seeded, uniform


def drawn(kind, rng, shape, **given):
    return on_shapes(kind, rng, shape, **draw(kind, rng, **given))


def softmax(rng, shape):
    return on_shapes("Softmax", rng, shape, axis=some_axis(rng, len(shape)), fixbug0=True)


def instance_norm(rng, shape):
    return drawn("InstanceNorm", rng, shape, channels=shape[0], eps=0.01)


def group_norm(rng, shape):
    group = int(rng.integers(1, 4))
    return drawn("GroupNorm", rng, (shape[0] * group, *shape[1:]), group=group, channels=shape[0] * group, eps=0.01)


def layer_norm(rng, shape, kind="LayerNorm"):
    axes = rng.integers(1, max(len(shape), 2))
    return drawn(kind, rng, shape, affine_size=math.prod(shape[-axes:]), eps=0.01)


def rms_norm(rng, shape):
    return layer_norm(rng, shape, "RMSNorm")


def mvn(rng, shape):
    return drawn("MVN", rng, shape, eps=0.01)


def normalize(rng, shape):
    return drawn("Normalize", rng, shape, scale_data_size=shape[0], eps=rng.choice([1e-4, 1.5]))


def lrn(rng, shape):
    return drawn("LRN", rng, shape[:3], local_size=rng.choice([1, 2, 3, 4, 5, 21]), alpha=2, beta=0.6, bias=1.5)


def reduction(rng, shape, **given):
    params = {"axes": some_axes(rng, len(shape)), "fixbug0": True, "coeff": rng.choice([1, 0.5, -2])} | given
    return one_layer("Reduction", uniform(rng, shape, 0.7, 1.3), **draw("Reduction", rng, **params))


def cumulative_sum(rng, shape):
    return on_shapes("CumulativeSum", rng, shape, axis=some_axis(rng, len(shape)))


def statistics_pooling(rng, shape):
    return drawn("StatisticsPooling", rng, shape)


NORMS = [softmax, instance_norm, group_norm, layer_norm, rms_norm, mvn, normalize, lrn]
MAKERS = [*NORMS, reduction, cumulative_sum, statistics_pooling]


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("rank", [2, 3, 4])
def test_a_batch_on_each_target(maker, rank, target):
    rng = seeded(maker.__name__, rank)
    check_batch(maker(rng, some_shape(rng, rank, most=5)), target)


@pytest.mark.parametrize("maker", MAKERS)
def test_sweep(maker):
    rng = seeded(maker.__name__)
    for rank in RANKS * 12:
        maker(rng, some_shape(rng, rank, least=1, most=5)).check(CPU)


@pytest.mark.parametrize("operation", range(11))
def test_each_reduction(operation, target):
    reduction(seeded(operation), (5, 3, 4), operation=operation, reduce_all=False).check(target)


def test_a_length_whose_square_overflows_fp16(target):
    x = np.full((4, 25), 300, np.float32)
    one_layer("Reduction", x, operation=8).check(target, {"out": np.float32([3000])})
    one_layer("Normalize", x, across_spatial=True, eps_mode=1, scale_data_size=1).check(target)


@pytest.mark.parametrize("region_type", [0, 1])
@pytest.mark.parametrize("channels", [1, 13, 16])
def test_lrn_between_convolutions_with_squares_that_overflow_fp16(channels, region_type, target):
    s = Sketch(channels)
    x = s.add("BinaryOp", s.conv(s.input(8, 6, 7), channels), op_type=2, with_scalar=True, b=1000.0)
    s.conv(s.add("LRN", x, region_type=region_type, alpha=1e-4), 8, 3)
    s.network().check(target)


def test_a_huge_lrn_window_costs_nothing():
    x = uniform(seeded(), (3, 4, 5))
    size = 2**30
    want = x / np.sqrt(1 + (x * x).sum(0))
    one_layer("LRN", x, local_size=size, alpha=size, beta=0.5).check(CPU, {"out": want})


@pytest.mark.parametrize("out_max_val", [False, True])
@pytest.mark.parametrize(("shape", "topk"), [((9,), 1), ((3, 4, 5), 4), ((2, 3), 6)])
def test_argmax(shape, topk, out_max_val, target):
    x = seeded(shape).integers(-4, 5, shape).astype(np.float32)
    order = np.argsort(x, None, kind="stable")[::-1][:topk]
    want = np.float32([x.ravel()[order], order] if out_max_val else [order])
    network = one_layer("ArgMax", x, topk=topk, out_max_val=out_max_val)
    np.testing.assert_array_equal(network.load(*target).run(network.feed)["out"], want)


@pytest.mark.parametrize(
    ("kind", "params", "error", "message"),
    [
        ("Softmax", {"axis": 1}, ModelError, "old converter"),
        ("Softmax", {"axis": 3, "fixbug0": True}, ShapeError, "no axis 3"),
        ("Reduction", {"axes": [0]}, ModelError, "old converter"),
        ("Reduction", {"reduce_all": False}, ShapeError, "no axis to reduce"),
        ("InstanceNorm", {"channels": 5}, ShapeError, "5 channels, not 4"),
        ("GroupNorm", {"channels": 4, "group": 3}, ModelError, "do not divide"),
        ("GroupNorm", {"channels": 6, "group": 3}, ShapeError, "6 channels, not 4"),
        ("LayerNorm", {"affine_size": 5}, ShapeError, "runs of 5"),
        ("ArgMax", {"topk": 25}, ShapeError, "25 of 24"),
        ("ArgMax", {"topk": 10**6}, ModelError, "at most"),
    ],
)
def test_refusals(kind, params, error, message):
    with pytest.raises(error, match=message):
        run(on_shapes(kind, seeded(), (4, 3, 2), **params))


def test_argmax_keeps_positions_that_fp16_cannot_hold(target):
    x = np.zeros(5000, np.float32)
    x[4099] = 1
    network = one_layer("ArgMax", x)
    assert network.load(*target).run(network.feed)["out"].tolist() == [[4099]]
