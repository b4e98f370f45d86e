import pytest

from tests.layers.builtin.windowed import CPU, SIDES, check_batch, check_refused, pads, per_axis
from tests.wheel import Network, line, seeded, uniform

KINDS = ["Unfold", "Fold"]


def _network(kind, seed):
    rng = seeded(kind, seed)
    params = per_axis(rng, "hw", kernel=(1, 4), stride=(1, 3), dilation=(1, 2)) | pads(rng, "hw", 0, 2)
    shape = (rng.integers(1, 6), *rng.integers(7, 12, 2))
    if kind == "Unfold":
        params["pad_value"] = rng.choice([0, -0.5])
        if seed % 3 == 0:
            mode = rng.choice([-233, -234])
            params |= pads(rng, "hw", mode, mode) | per_axis(rng, "hw", kernel=(3, 4))
    else:
        rows, patches = shape[0], 1
        for a, length in zip("hw", shape[1:], strict=True):
            params[f"output_{a}"] = length
            padded = length + sum(params[f"pad_{side}"] for side in SIDES[a])
            rows *= params[f"kernel_{a}"]
            patches *= len(range((params[f"kernel_{a}"] - 1) * params[f"dilation_{a}"], padded, params[f"stride_{a}"]))
        shape = (rows, patches)
    return Network([line(kind, "x", "out", **params)], {"x": uniform(rng, shape)})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_patches(kind, seed, target):
    _network(kind, seed).check(target)


@pytest.mark.parametrize("kind", KINDS)
def test_many_patches_on_the_cpu(kind):
    for seed in range(4, 50):
        _network(kind, seed).check(CPU)


@pytest.mark.parametrize("kind", KINDS)
def test_patches_take_a_batch(kind):
    check_batch(_network(kind, 1))


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("Unfold", {}, "kernel"),
        ("Unfold", {"kernel_w": 5}, "too small"),
        ("Unfold", {"kernel_w": 1000, "pad_left": 1000}, "too large"),
        ("Fold", {"kernel_w": 2}, "output_w"),
        ("Fold", {"kernel_w": 2, "output_w": 5}, "takes 16 patches"),
        ("Fold", {"kernel_w": 2, "output_w": 4, "pad_left": -233}, "negative"),
        ("Fold", {"kernel_w": 1, "output_w": 3 << 20, "stride_w": 1 << 20}, "too large"),
    ],
)
def test_what_does_not_fit_is_refused(kind, params, message):
    check_refused(kind, (4, 9), params, message)
