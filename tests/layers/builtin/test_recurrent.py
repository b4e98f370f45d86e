import numpy as np
import pytest

from tests.layers.builtin.matrices import CPU, check_batch, check_refused, network, sizes
from tests.wheel import draw, line, seeded

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(kind, seed, **given):
    rng = seeded(kind, seed, given)
    steps, width, outputs, units = sizes(rng, 4, 12)
    params, states = draw(kind, rng, num_output=outputs, **given), {"h": outputs}
    if kind == "LSTM":
        params["hidden_size"] = states["c"] = units if seed % 2 else outputs
    passes = 2 if params["direction"] == 2 else 1
    params["weight_data_size"] = passes * GATES[kind] * states.get("c", outputs) * width
    shapes = {"x": (steps, width)} | {blob: (passes, n) for blob, n in states.items() if seed % 3}
    tops = ["out", *(f"last_{blob}" for blob in states if seed % 5)]
    return network([line(kind, " ".join(shapes), " ".join(tops), **params)], rng, tops, **shapes)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize(("seed", "direction"), [(0, 0), (1, 2), (2, 1), (3, 2)])
def test_cells(target, kind, seed, direction):
    recurrent(kind, seed, direction=direction, int8_scale_term=False).check(target)


@pytest.mark.parametrize("kind", GATES)
def test_int8_cells(exact_target, kind):
    recurrent(kind, 1, direction=2, int8_scale_term=True).check(exact_target)


@pytest.mark.parametrize("kind", GATES)
def test_batches(target, kind):
    check_batch(recurrent(kind, 7, direction=2, int8_scale_term=False), target)


@pytest.mark.parametrize("kind", GATES)
def test_sweep(kind):
    for seed in range(30):
        net = recurrent(kind, seed)
        net.check(CPU)
        check_batch(net)


def test_a_long_sequence(target):
    params = {"num_output": 8, "weight_data_size": 2 * 4 * 8 * 3, "direction": 2}
    tops = ("out", "h", "c")
    network([line("LSTM", "x", " ".join(tops), **params)], seeded("long"), tops, x=(3000, 3)).check(target)


def test_int8_takes_a_step_of_zeros():
    net = recurrent("GRU", 3, int8_scale_term=True)
    net.feed["x"][0] = 0
    assert np.isfinite(net.load().run(net.feed)["out"]).all()


@pytest.mark.parametrize(
    ("message", "size", "shapes"),
    [
        ("does not divide into 8 rows", 25, [(5, 3)]),
        ("all of its 2 states", 24, [(5, 3), (1, 2)]),
        ("rows of 3 values", 24, [(5, 4)]),
        ("one sequence", 24, [(2, 5, 3)]),
        ("a state of", 24, [(5, 3), (1, 2), (2, 2)]),
    ],
)
def test_refusals(message, size, shapes):
    blobs = dict(zip("xhc", shapes, strict=False))
    check_refused(message, [line("LSTM", " ".join(blobs), "out", num_output=2, weight_data_size=size)], **blobs)
