import numpy as np
import pytest

from tests.layers.builtin.windowed import CPU, SIDES, axes_of, check_batch, check_refused, pads, per_axis
from tests.wheel import Network, draw, line, seeded, uniform

KINDS = ["Pooling1D", "Pooling", "Pooling3D"]
WAYS = ["sliding", "adaptive", "global"]


def _network(kind, way, seed):
    rng, axes = seeded(kind, way, seed), axes_of(kind)
    params = draw(kind, rng, global_pooling=way == "global", adaptive_pooling=way == "adaptive")
    params |= per_axis(rng, axes, kernel=(1, 5), stride=(1, 3), out=(1, 8)) | pads(rng, axes, 0, 2)
    for a in axes:
        # Every window keeps a pixel that counts; the wheel's mean of none is NaN.
        stride = params[f"stride_{a}"] = min(params[f"stride_{a}"], params[f"kernel_{a}"])
        params |= {f"pad_{side}": min(params[f"pad_{side}"], params[f"kernel_{a}"] - stride) for side in SIDES[a]}
    if len(axes) > 1 and rng.integers(3) == 0:
        params[f"out_{rng.choice(list(axes))}"] = -233
    shape = (rng.integers(1, 10), *rng.integers(5, 12, len(axes)))
    return Network([line(kind, "x", "out", **params)], {"x": uniform(rng, shape)})


@pytest.mark.parametrize(
    ("way", "seed"), [(way, seed) for way, n in zip(WAYS, (6, 3, 2), strict=True) for seed in range(n)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_pooling(kind, way, seed, target):
    _network(kind, way, seed).check(target)


@pytest.mark.parametrize("way", WAYS[:2])
@pytest.mark.parametrize("kind", KINDS)
def test_many_poolings_on_the_cpu(kind, way):
    for seed in range(6, 70):
        _network(kind, way, seed).check(CPU)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", KINDS)
def test_pooling_takes_a_batch(kind, way):
    check_batch(_network(kind, way, 0))


def test_full_padding_gives_one_window_to_a_picture_smaller_than_it():
    x = uniform(seeded("small"), (3, 2, 2))
    network = Network([line("Pooling", "x", "out", kernel_w=3, stride_w=2)], {"x": x})
    network.check(CPU, {"out": x.max(axis=(1, 2), keepdims=True)})


@pytest.mark.parametrize(
    ("pooling_type", "expected"),
    [(0, [-1, 9, 0, 0, 0, -5, 1, 3, 7, 9]), (1, [-5, 5, -1 / 4, -5 / 4, -11 / 4, -7, 1 / 4, 5 / 4, 11 / 4, 7])],
)
def test_spp_joins_levels_whose_border_is_zeros(pooling_type, expected, target):
    plane = np.arange(1, 10, dtype=np.float32).reshape(3, 3)
    text = line("SPP", "x", "out", pooling_type=pooling_type, pyramid_height=2)
    Network([text], {"x": np.stack([-plane, plane])}).check(target, {"out": np.array(expected)})


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("Pooling", {}, "kernel and stride"),
        ("Pooling", {"kernel_w": 2, "stride_w": 0}, "kernel and stride"),
        ("Pooling", {"kernel_w": 9}, "too small"),
        ("Pooling", {"kernel_w": 2, "pad_left": -1}, "negative"),
        ("Pooling", {"kernel_w": 2, "pad_left": 1 << 20, "pooling_type": 1}, "too large"),
        ("Pooling", {"adaptive_pooling": True}, "size of"),
        ("Pooling", {"adaptive_pooling": True, "out_w": 1 << 30}, "too large"),
        ("Pooling1D", {"kernel_w": 2}, "takes 2 axes"),
        ("SPP", {"pyramid_height": 40}, "pyramid_height"),
    ],
)
def test_what_does_not_fit_is_refused(kind, params, message):
    check_refused(kind, (2, 8, 8), params, message)
