"""Activations, arithmetic, scaling and casts, against the wheel."""

import numpy as np
import pytest

from ncnnpy.errors import ModelError, ShapeError
from tests.layers.builtin.sweeps import CPU, RANKS, check_batch, on_shapes, one_layer, run, some_axis, some_shape
from tests.wheel import Network, draw, line, seeded, uniform

RANGES = {
    "AbsVal": {},
    "BNLL": {},
    "CELU": {"alpha": (0.3, 2)},
    "Clip": {"min": (-2, 0.2), "max": (-0.2, 2)},
    "Dropout": {"scale": (0.2, 2)},
    "ELU": {"alpha": (-1, 2)},
    "Erf": {},
    "Exp": {"base": (0.5, 3), "scale": (-1, 1), "shift": (-1, 1)},
    "GELU": {},
    "HardSigmoid": {"alpha": (0.1, 1), "beta": (0, 1)},
    "HardSwish": {"alpha": (0.1, 1), "beta": (0, 1)},
    "Log": {"base": (1.5, 10), "scale": (-1, 1), "shift": (3.5, 5)},
    "Mish": {},
    "Power": {"power": (-2, 2), "scale": (-1, 1), "shift": (3.5, 5)},
    "ReLU": {"slope": (-1, 1)},
    "SELU": {"alpha": (0.5, 2), "lambda_": (0.5, 2)},
    "Shrink": {"bias": (-1, 1), "lambd": (0, 1)},
    "Sigmoid": {},
    "Softplus": {},
    "Swish": {},
    "TanH": {},
    "Threshold": {"threshold": (-1, 1)},
}
UNARY_DOMAINS = dict.fromkeys((5, 6, 8, 15, 17), (0.1, 9)) | dict.fromkeys((11, 12, 13, 26, 27), (-0.95, 0.95))
UNARY_DOMAINS[25] = (1, 9)
POWERS = (6, 9)


def activation(kind, rank):
    rng = seeded(kind, rank)
    params = draw(kind, rng, **{name: rng.uniform(*bounds) for name, bounds in RANGES[kind].items()})
    return one_layer(kind, uniform(rng, some_shape(rng, rank), -3, 3), **params)


@pytest.mark.parametrize("kind", RANGES)
def test_activation(kind, target):
    activation(kind, 3).check(target)


@pytest.mark.parametrize("kind", RANGES)
def test_activation_at_every_rank_and_with_defaults(kind):
    for rank in RANKS:
        check_batch(activation(kind, rank))
    one_layer(kind, uniform(seeded(kind), 50, 0.1 if kind == "Log" else -3, 3)).check(CPU)


@pytest.mark.parametrize("kind", ["BNLL", "CELU", "ELU", "GELU", "Mish", "SELU", "Softplus", "Swish"])
def test_large_values_pass_through(kind, target):
    x = np.float32([100, 1000, 30000])
    one_layer(kind, x).check(target, {"out": x * (1.050700987 if kind == "SELU" else 1)})


@pytest.mark.parametrize("op_type", range(28))
def test_unary(op_type, target):
    x = uniform(seeded(op_type), (5, 3, 7), *UNARY_DOMAINS.get(op_type, (-4, 4)))
    one_layer("UnaryOp", x, op_type=op_type).check(target)


def operands(rng, op_type, *shapes):
    """Away from zero, and positive for powers."""
    return [uniform(rng, shape, 0.3, 2) * (1 if op_type in POWERS else rng.choice([-1, 1], shape)) for shape in shapes]


def binary(rng, op_type, *shapes, **params):
    return one_layer("BinaryOp", *map(np.float32, operands(rng, op_type, *shapes)), op_type=op_type, **params)


@pytest.mark.parametrize("op_type", range(19))
def test_binary(op_type, target):
    binary(seeded(op_type), op_type, (5, 3, 7), (5, 1, 7)).check(target)


@pytest.mark.parametrize("op_type", range(19))
def test_binary_with_a_number(op_type):
    for b in (-0.5, 0.5, 1, 1.7, 2, 3) if op_type == 6 else (0.3, 1.7):
        binary(seeded(op_type, b), op_type, (4, 9), with_scalar=True, b=b).check(CPU)


def test_fmod_of_a_multiple_is_zero(exact_target):
    """The wheel can return the divisor here."""
    x = np.float32([1, -1, 0.5, 0.25] * 4)
    one_layer("BinaryOp", x, op_type=13, with_scalar=True, b=1).check(exact_target, {"out": np.zeros(16)})


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize("other", RANKS)
def test_binary_broadcasts_from_the_outer_axes(rank, other):
    rng = seeded(rank, other)
    for _ in range(4):
        whole = some_shape(rng, 4)
        shapes = [tuple(n if rng.integers(3) else 1 for n in whole[:axes]) for axes in (rank, other)]
        if min(rank, other) == 1:
            shapes = [(whole[0], *shape[1:]) for shape in shapes]
        check_batch(binary(rng, 1, *shapes))


@pytest.mark.parametrize("shape", [(3, 5), (3, 4, 5), (2, 3, 4, 5), (5, 5)])
def test_a_vector_matches_the_first_axis_or_else_the_last(shape, target):
    binary(seeded(shape), 1, (5,), shape).check(target)


@pytest.mark.parametrize("exponent", [2, 3, 4, -1])
def test_whole_powers_of_negative_numbers(exponent, target):
    x = uniform(seeded(exponent), 9, -2, -0.5)
    one_layer("BinaryOp", x, op_type=6, with_scalar=True, b=exponent).check(target, {"out": x**exponent})


@pytest.mark.parametrize(("op_type", "coeffs"), [(0, ()), (1, ()), (1, (1, -2, 0.5)), (2, ())])
def test_eltwise(op_type, coeffs, target):
    rng = seeded(op_type, coeffs)
    on_shapes("Eltwise", rng, *[some_shape(rng, op_type + 2)] * 3, op_type=op_type, coeffs=coeffs).check(target)


def scalings(rank):
    rng = seeded("scaling", rank)
    shape = some_shape(rng, rank)
    channels = shape[0]
    return [
        on_shapes("BatchNorm", rng, shape, channels=channels, eps=0.01),
        on_shapes("Scale", rng, shape, **draw("Scale", rng, scale_data_size=channels)),
        on_shapes("Scale", rng, shape, (channels,), scale_data_size=-233),
        on_shapes("Bias", rng, shape, bias_data_size=channels),
        on_shapes("PReLU", rng, shape, num_slope=channels),
        on_shapes("PReLU", rng, shape, num_slope=1),
        on_shapes("GLU", rng, shape, axis=some_axis(rng, rank)),
    ]


@pytest.mark.parametrize("rank", RANKS)
def test_layers_that_know_channels(rank, target):
    for network in scalings(rank):
        check_batch(network, target)


def test_batchnorm_of_a_channel_that_never_varied():
    network = on_shapes("BatchNorm", seeded(), (3, 2, 2), channels=3)
    network.weights["variance"] = np.float32([0, 1, 0])
    network.check(CPU)


@pytest.mark.parametrize("through", [2, 4])
def test_cast_rounds_as_the_wheel_does(through, exact_target):
    x = seeded(through).uniform(-300, 300, 64).astype(np.float32)
    down = line("Cast", "x", "narrow", type_from=1, type_to=through)
    network = Network([down, line("Cast", "narrow", "out", type_from=through, type_to=1)], {"x": x})
    got = network.load(*exact_target).run(network.feed)["out"]
    np.testing.assert_array_equal(got, network.expected()["out"])
    assert (got != x).any()


@pytest.mark.parametrize(
    ("kind", "shapes", "params", "error", "message"),
    [
        ("BinaryOp", [(3,)], {}, ModelError, "second input"),
        ("BinaryOp", [(3,), (3,)], {"op_type": 19}, ModelError, "op_type"),
        ("BinaryOp", [(2, 3), (2, 4)], {}, ShapeError, "do not broadcast"),
        ("Eltwise", [(2, 3), (3, 2)], {}, ShapeError, "one shape"),
        ("Eltwise", [(3,)] * 3, {"op_type": 1, "coeffs": (1, 2)}, ModelError, "2 coefficients"),
        ("Log", [(3,)], {"base": 1}, ModelError, "base 1"),
        ("Exp", [(3,)], {"base": -2}, ModelError, "must be positive"),
        ("BatchNorm", [(3, 2, 2)], {"channels": 4}, ShapeError, "4 channels, not 3"),
        ("Scale", [(3,)], {"scale_data_size": -233}, ModelError, "second input"),
        ("GLU", [(3, 1)], {"axis": 1}, ShapeError, "too small"),
    ],
)
def test_refusals(kind, shapes, params, error, message):
    with pytest.raises(error, match=message):
        run(on_shapes(kind, seeded(), *shapes, **params))
