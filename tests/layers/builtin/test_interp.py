import numpy as np
import pytest

import ncnnpy
from ncnnpy.errors import ModelError, ShapeError
from tests.wheel import Network, draw, line, seeded, uniform

WAYS = ["scale", "size", "reference", "expression"]


def resizing(way, rank, seed):
    rng = seeded("interp", way, rank, seed)
    feed = {"x": uniform(rng, rng.integers(4, 20, rank))}
    params = draw("Interp", rng, dynamic_target_size=way == "reference")
    if way == "scale":
        height, width = rng.choice([0.3, 0.5, 0.7, 1, 1.04, 1.2, 2, 2.5, 3], 2) + (rank == 1)
        params |= {"height_scale": height, "width_scale": width}
    elif way == "size":
        params |= {"output_height": rng.integers(1, 30), "output_width": rng.integers(1, 30)}
    else:
        feed["like"] = uniform(rng, rng.integers(1, 24, rng.integers(1, 4)))
        if way == "expression":
            params["size_expr"] = rng.choice(["+(1w,3)", "*(1w,2),+(0w,1)"])
    return Network([line("Interp", " ".join(feed), "out", **params)], feed)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("rank", "seed"), [(1, 0), (2, 0), (3, 0), (3, 1)])
def test_matches_the_wheel(target, way, rank, seed):
    resizing(way, rank, seed).check(target)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sweep(way, rank):
    for seed in range(20 * rank):
        resizing(way, rank, seed).check(("cpu", "fp32"))


@pytest.mark.parametrize("resize_type", [1, 2, 3])
@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 1, 3), (2, 2, 2), (2, 3, 1)])
def test_a_picture_smaller_than_the_filter(resize_type, shape):
    lines = [line("Interp", "x", "out", resize_type=resize_type, output_height=5, output_width=7)]
    Network(lines, {"x": uniform(seeded(shape), shape)}).check(("cpu", "fp32"))


@pytest.mark.parametrize(
    ("params", "shape", "error", "message"),
    [
        ({"resize_type": 0}, (1, 4, 4), ModelError, "resize_type"),
        ({"width_scale": -1}, (1, 4, 4), ModelError, "cannot scale"),
        ({"dynamic_target_size": 1}, (1, 4, 4), ModelError, "second input"),
        ({"size_expr": "+(0w"}, (1, 4, 4), ModelError, "size_expr"),
        ({"size_expr": "1,2,3"}, (1, 4, 4), ModelError, "not 3 numbers"),
        ({"width_scale": 0.1}, (2, 4, 4), ShapeError, "resized to 0x4"),
        ({"width_scale": 3e38}, (2, 4, 4), ShapeError, "cannot be resized"),
        ({"output_height": 10**6, "output_width": 10**6}, (2, 4, 4), ShapeError, "too large"),
        ({}, (2, 2, 4, 4), ShapeError, "axes"),
    ],
)
def test_refusals(params, shape, error, message):
    network = Network([line("Interp", "x", "out", **{"resize_type": 2} | params)], {"x": np.zeros(shape)})
    with pytest.raises(error, match=message):
        ncnnpy.load(network.param, b"", device="cpu").run(network.feed)
