import numpy as np
import pytest

from tests.layers.builtin.windowed import as_floats, check_int8, check_refused, with_activation
from tests.wheel import Network, draw, line, seeded, uniform

every_rank = pytest.mark.parametrize("shape", [(24,), (5, 9), (6, 3, 5), (3, 2, 4, 5)], ids=str)


def _sizes(rng, shape, **least):
    """For each array: as few values as it can have, one, or one for each channel."""
    return {f"{name}_data_size": rng.choice([n, 1, shape[0], shape[0]]) for name, n in least.items()}


@every_rank
def test_quantize(shape, exact_target):
    rng = seeded("Quantize", shape)
    check_int8(as_floats("Quantize", {"x": uniform(rng, shape, -5, 5)}, _sizes(rng, shape, scale=1)), exact_target)


@every_rank
def test_dequantize(shape, target):
    rng = seeded("Dequantize", shape)
    text = line("Dequantize", "x", "out", **_sizes(rng, shape, scale=1, bias=0))
    Network([text], {"x": rng.integers(-100_000, 100_000, shape, np.int32)}).check(target)


@every_rank
def test_requantize(shape, exact_target):
    rng = seeded("Requantize", shape)
    params = with_activation(draw("Requantize", rng)) | _sizes(rng, shape, scale_in=1, scale_out=1, bias=0)
    check_int8(as_floats("Requantize", {"x": rng.integers(-3000, 3000, shape, np.int32)}, params), exact_target)


def test_halves_go_away_from_zero_and_the_range_is_symmetric(exact_target):
    x = np.array([0.25, -0.25, 1.25, -1.25, 0.2, 100, -100], np.float32)
    network = as_floats("Quantize", {"x": x}, {}, scale_data=2.0)
    network.check(exact_target, {"out": np.array([1, -1, 3, -3, 0, 127, -127])})


def test_scales_must_match_the_channels():
    check_refused("Quantize", (3, 4), {"scale_data_size": 4}, "4 scales or biases for 3 channels")
