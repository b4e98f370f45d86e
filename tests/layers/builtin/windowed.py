"""Random geometry, and the checks that the tests of layers with sliding windows share."""

import numpy as np
import pytest

import ncnnpy
from tests.wheel import Network, assert_close, line, seeded, uniform

CPU = ("cpu", "fp32")
AXES = {1: "w", 2: "hw", 3: "dhw"}
SIDES = {"w": ("left", "right"), "h": ("top", "bottom"), "d": ("front", "behind")}
ACTIVATION_PARAMS = {2: (0.1,), 3: (-0.4, 0.7), 6: (0.2, 0.5)}


def axes_of(kind):
    """The names of a layer type's spatial axes, outermost first."""
    return AXES[int(kind[-2]) if kind.endswith("D") else 2]


def per_axis(rng, axes, **ranges):
    """A value for each axis of each named parameter, from its inclusive range."""
    return {f"{name}_{a}": int(rng.integers(low, high + 1)) for name, (low, high) in ranges.items() for a in axes}


def pads(rng, axes, low, high):
    return {f"pad_{side}": int(rng.integers(low, high + 1)) for a in axes for side in SIDES[a]}


def with_activation(params):
    values = ACTIVATION_PARAMS.get(params["activation_type"])
    return params | {"activation_params": values} if values else params


def check_batch(network):
    """A batch that varies the blob `x` gives what its samples give alone."""
    net = network.load()
    feeds = [network.feed | {"x": network.feed["x"] * scale} for scale in (1, -1, 0.5)]
    for feed, result in zip(feeds, net.run_batch(feeds, outputs=["out"]), strict=True):
        assert_close(result["out"], net.run(feed, ["out"])["out"], note=str(network.lines))


def check_refused(kind, shape, params, message):
    network = Network([line(kind, "x", "out", **params)], {"x": uniform(seeded(kind), shape)})
    with pytest.raises(ncnnpy.Error, match=message):
        network.load().run(network.feed)


def as_floats(kind, feed, params, **weights):
    """A network of one layer whose int8 result a Cast turns into floats."""
    lines = [line(kind, "x", "q", **params), line("Cast", "q", "out", type_from=3, type_to=1)]
    return Network(lines, feed, weights=weights)


def check_int8(network, target):
    """Equal to the wheel's answer, but for the rare value that fp32 rounding tips over a half."""
    got, want = network.load(*target).run(network.feed)["out"], network.expected()["out"]
    assert got.shape == want.shape
    assert len(np.unique(want)) > 1 or want.size < 8
    assert np.abs(got - want).max() <= 1, network.lines
    assert np.count_nonzero(got != want) <= want.size // 1000, network.lines
