from itertools import pairwise

import numpy as np
import pytest

from ncnnpy.cpu.functions import FUNCTIONS
from ncnnpy.errors import ModelError, ShapeError
from ncnnpy.graph.expr import Fn
from tests.wheel import Network, assert_close, draw, line, seeded, uniform

CPU = ("cpu", "fp32")
KINDS = ["ROIPooling", "PSROIPooling", "ROIAlign"]


def pooling(kind, seed, **given):
    """Every other region has whole corners, which puts the edges of bins right on those of pixels."""
    rng = seeded(kind, seed)
    channels, (height, width), size = rng.integers(1, 6), rng.integers(1, 8, 2), rng.integers(5, 24, 2)
    scale = rng.choice([1, 0.5, 0.0625, 0.3])
    params = draw(kind, rng, pooled_height=height, pooled_width=width, spatial_scale=scale, **given)
    corners = rng.uniform(-1, 2, (2, 2)) if seed % 3 else rng.uniform(0, 1, (2, 2))
    if kind == "PSROIPooling":
        params["output_dim"], channels = channels, channels * height * width
    corners = np.sort(corners, axis=0) if seed % 7 or params.get("aligned") else corners
    if kind == "ROIAlign":
        params["sampling_ratio"] = rng.choice([0, 0, -1, 1, 2, 3])
        if params["version"] == 0:
            # Past the right and the bottom edge, the wheel reads memory that is not the picture's.
            corners = rng.uniform([[-0.2], [0.3]], [[0.5], [0.7]], (2, 2))
    region = corners.ravel() * np.tile(size[::-1], 2) / scale
    region = (region.round() if seed % 2 else region).astype(np.float16).astype(np.float32)
    return Network([line(kind, "x region", "out", **params)], {"x": uniform(rng, (channels, *size)), "region": region})


def expected(network):
    """The wheel's answer, except for ROIPooling, where its approximate reciprocal makes some bins a pixel too long."""
    layer = network.load().layers[-1]
    if layer.type != "ROIPooling":
        return network.expected()
    x, region = network.feed["x"], network.feed["region"] * np.float32(layer.spatial_scale)
    left, top, right, bottom = np.trunc(region + np.copysign(0.5, region))

    def bins(first, last, count):
        edges = np.arange(count + 1, dtype="f4") * (np.float32(max(last - first + 1, 1)) / np.float32(count))
        return [slice(int(max(first + np.floor(a), 0)), int(max(first + np.ceil(b), 0))) for a, b in pairwise(edges)]

    out = np.zeros((len(x), layer.pooled_height, layer.pooled_width), np.float32)
    for i, rows in enumerate(bins(top, bottom, layer.pooled_height)):
        for j, columns in enumerate(bins(left, right, layer.pooled_width)):
            if x[:, rows, columns].size:
                out[:, i, j] = x[:, rows, columns].max((1, 2))
    return {"out": out}


def check(network, target):
    network.check(target, expected(network))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(1, 7))
def test_any_region(target, kind, seed):
    check(pooling(kind, seed), target)


def test_max_pooling_matches_the_wheel_where_no_bin_ends_on_a_pixels_edge():
    lines = [line("ROIPooling", "x region", "out", pooled_width=3, pooled_height=7, spatial_scale=0.5)]
    Network(lines, {"x": uniform(seeded("max"), (4, 15, 12)), "region": np.float32([-5, 3, 26, 36.6])}).check(CPU)


@pytest.mark.parametrize("kind", KINDS)
def test_sweep(kind):
    for seed in range(60):
        check(pooling(kind, seed), CPU)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("error", [1 - 2**-22, 1 + 2**-22])
def test_bins_stay_put_when_division_is_as_rough_as_a_gpus(monkeypatch, kind, error):
    monkeypatch.setitem(FUNCTIONS, Fn.DIV, lambda a, b, out=None: a / b * np.float32(error))
    for seed in range(1, 24, 2):
        check(pooling(kind, seed), CPU)


def test_align_in_a_region_far_larger_than_the_picture(exact_target):
    x = uniform(seeded("large"), (2, 6, 5), 1000, 2000)
    lines = [line("ROIAlign", "x region", "out", pooled_width=2, pooled_height=3, version=1)]
    Network(lines, {"x": x, "region": np.float32([-90.3, -200.7, 150.2, 60.9])}).check(exact_target)


def test_the_original_align_repeats_the_border_past_the_edge(target):
    x = np.broadcast_to(np.arange(4, dtype=np.float32), (1, 4, 4))
    lines = [line("ROIAlign", "x region", "out", pooled_width=2, pooled_height=1, sampling_ratio=2)]
    # The first bin has samples at x = 2.5 and 5.5, and the second lies outside.
    network = Network(lines, {"x": x, "region": np.float32([1, 0, 13, 2])})
    network.check(target, {"out": np.float32([[[(2.5 + 3) / 2, 0]]])})


@pytest.mark.parametrize("kind", KINDS)
def test_each_sample_of_a_batch_has_its_own_region(target, kind):
    network = pooling(kind, 3)
    feeds = [{blob: array * factor for blob, array in network.feed.items()} for factor in (1, 0.5, 0.25)]
    for feed, result in zip(feeds, network.load(*target).run_batch(feeds), strict=True):
        assert_close(result["out"], expected(Network(network.lines, feed))["out"], target[1])


@pytest.mark.parametrize(
    ("kind", "params", "numbers", "error", "message"),
    [
        ("ROIPooling", {}, 5, ShapeError, "4 numbers, not 5"),
        ("ROIPooling", {"pooled_width": 0}, 4, ModelError, "pooled_width"),
        ("ROIPooling", {"pooled_width": 2 * 10**9}, 4, ShapeError, "too large"),
        ("ROIAlign", {"sampling_ratio": 2 * 10**9}, 4, ShapeError, "too large"),
        ("ROIAlign", {"spatial_scale": float("nan")}, 4, ModelError, "spatial_scale"),
        ("PSROIPooling", {"output_dim": 2}, 4, ShapeError, "8 channels, not 3"),
    ],
)
def test_refusals(kind, params, numbers, error, message):
    feed = {"x": np.zeros((3, 5, 5)), "region": np.zeros(numbers)}
    lines = [line(kind, "x region", "out", **{"pooled_width": 2, "pooled_height": 2} | params)]
    with pytest.raises(error, match=message):
        Network(lines, feed).load().run(feed)
