import math

import numpy as np
import pytest

from tests.layers.builtin.windowed import (
    CPU,
    as_floats,
    axes_of,
    check_batch,
    check_int8,
    check_refused,
    pads,
    per_axis,
    with_activation,
)
from tests.wheel import Network, draw, line, seeded, uniform

FORMS = [f"{groups}{axes}" for groups in ("", "DepthWise") for axes in ("1D", "", "3D")]
KINDS = [f"{direction}{form}" for direction in ("Convolution", "Deconvolution") for form in FORMS]


def _filters(kind, rng, **given):
    """Parameters and an input shape, with explicit pads."""
    axes = axes_of(kind)
    params = with_activation(draw(kind, rng)) | per_axis(rng, axes, kernel=(1, 4), stride=(1, 3), dilation=(1, 3))
    params.pop("int8_scale_term", None)
    group, (inputs, outputs) = 1, rng.integers(1, 6, 2)
    if "DepthWise" in kind:
        group = params["group"] = rng.integers(1, 6)
        inputs, outputs = (1, 1) if rng.integers(2) else (inputs, outputs)
    kernel = [params[f"kernel_{a}"] for a in axes]
    params |= {"num_output": group * outputs, "weight_data_size": group * outputs * inputs * math.prod(kernel)}
    lengths = [(params[f"kernel_{a}"] - 1) * params[f"dilation_{a}"] + rng.integers(1, 6) for a in axes]
    return params | pads(rng, axes, 0, 2) | given, (group * inputs, *lengths)


def _same(kind, rng, params):
    """SAME, with no stride beyond its window: there the wheel's negative border can overwrite other rows."""
    axes, mode = axes_of(kind), rng.choice([-233, -234])
    extents = {a: (params[f"kernel_{a}"] - 1) * params[f"dilation_{a}"] + 1 for a in axes}
    return pads(rng, axes, mode, mode) | {f"stride_{a}": min(params[f"stride_{a}"], extents[a]) for a in axes}


def _deconvolution_ends(kind, rng, params, shape):
    """An input shape that outlasts the pads, output pads, and now and then an output size in place of the pads."""
    axes, ends = axes_of(kind), {}
    lengths = rng.integers(5, 8, len(axes))
    sized = rng.integers(3) == 0
    for a, n in zip(axes, lengths, strict=True):
        extra = ends[{"w": "output_pad_right", "h": "output_pad_bottom", "d": "output_pad_behind"}[a]] = rng.integers(4)
        whole = (n - 1) * params[f"stride_{a}"] + (params[f"kernel_{a}"] - 1) * params[f"dilation_{a}"] + 1 + extra
        if sized:
            ends[f"output_{a}"] = whole - rng.integers(4)
    mode = rng.choice([-233, -234])
    return ends | (pads(rng, axes, mode, mode) if sized else {}), (shape[0], *lengths)


def _network(kind, seed):
    rng = seeded(kind, seed)
    params, shape = _filters(kind, rng)
    if kind.startswith("De"):
        ends, shape = _deconvolution_ends(kind, rng, params, shape)
        params |= ends
    else:
        params |= {"pad_value": rng.choice([0, 0.75])} | (_same(kind, rng, params) if rng.integers(3) == 0 else {})
    feed = {"x": uniform(rng, shape)}
    if params.get("dynamic_weight"):
        group, outputs = params.get("group", 1), params["num_output"]
        leading = (shape[0], outputs // group) if kind.startswith("De") else (outputs, shape[0] // group)
        feed["weights"] = uniform(rng, (*leading, *(params[f"kernel_{a}"] for a in axes_of(kind))), -0.3, 0.3)
        feed |= {"bias": uniform(rng, outputs)} if params["bias_term"] else {}
    return Network([line(kind, " ".join(feed), "out", **params)], feed)


def _int8_network(kind, seed):
    rng = seeded("int8", kind, seed)
    term = rng.choice([1, 2, 101, 102])
    params, shape = _filters(kind, rng, dynamic_weight=False, int8_scale_term=term, pad_value=rng.choice([0, -5.5]))
    rows = (params["num_output"], params["weight_data_size"] // params["num_output"])
    weights = {"weight_data": rng.integers(-127, 128, rows, np.int8)} if rng.integers(2) else {}
    feed = {"x": uniform(rng, (shape[0], shape[1] + 3, shape[2] + 3))}
    if term > 100:
        return as_floats(kind, feed, params, **weights)
    return Network([line(kind, "x", "out", **params)], feed, weights=weights)


def _check_int8_network(network, target):
    if len(network.lines) > 1:
        check_int8(network, target)
    else:
        network.check(target)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_filters(kind, seed, target):
    _network(kind, seed).check(target)


@pytest.mark.parametrize("kind", KINDS)
def test_many_filters_on_the_cpu(kind):
    for seed in range(5, 35):
        _network(kind, seed).check(CPU)


@pytest.mark.parametrize("kind", KINDS)
def test_filters_take_a_batch(kind):
    for seed in range(3):
        check_batch(_network(kind, seed))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["Convolution", "ConvolutionDepthWise"])
def test_int8_filters(kind, seed, exact_target):
    _check_int8_network(_int8_network(kind, seed), exact_target)


@pytest.mark.parametrize("kind", ["Convolution", "ConvolutionDepthWise"])
def test_many_int8_filters_on_the_cpu(kind):
    for seed in range(6, 40):
        _check_int8_network(_int8_network(kind, seed), CPU)


def test_an_int8_blob_is_not_quantised_again(exact_target):
    params = {"num_output": 4, "kernel_w": 3, "weight_data_size": 144, "bias_term": True}
    lines = [
        line("Convolution", "x", "q", int8_scale_term=101, **params),
        line("Convolution", "q", "out", int8_scale_term=1, **params),
    ]
    Network(lines, {"x": uniform(seeded("chain"), (4, 7, 7))}).check(exact_target)


def test_a_weight_scale_of_zero_leaves_the_bias(exact_target):
    text = line("InnerProduct", "x", "out", num_output=2, weight_data_size=6, bias_term=True, int8_scale_term=1)
    weights = {"weight_data_int8_scales": 0.0, "bias_data": np.array([0.5, -2.0])}
    Network([text], {"x": np.ones(3, np.float32)}, weights=weights).check(exact_target, {"out": [0.5, -2.0]})


@pytest.mark.parametrize(
    ("kind", "shape", "params"),
    [
        ("Convolution", (6,), {"kernel_w": 1, "weight_data_size": 12}),
        ("Convolution", (6,), {"kernel_w": 3, "kernel_h": 1, "weight_data_size": 6}),
        ("Convolution", (5, 6), {"kernel_w": 3, "weight_data_size": 18}),
        ("Convolution1D", (6,), {"kernel_w": 3, "weight_data_size": 6}),
        ("Convolution3D", (3, 5, 6), {"kernel_w": 2, "kernel_d": 1, "weight_data_size": 24}),
        ("Deconvolution", (5, 6), {"kernel_w": 3, "stride_w": 2, "weight_data_size": 18}),
    ],
)
def test_a_missing_axis_has_length_one(kind, shape, params):
    Network([line(kind, "x", "out", num_output=2, **params)], {"x": uniform(seeded(kind), shape)}).check(CPU)


@pytest.mark.parametrize("kernel_h", [1, 3])
@pytest.mark.parametrize("mode", [-233, -234])
def test_same_with_a_stride_beyond_the_kernel(mode, kernel_h):
    params = {"num_output": 2, "kernel_w": 1, "kernel_h": kernel_h, "stride_w": 2, "weight_data_size": 2 * kernel_h}
    text = line("Convolution", "x", "out", pad_left=mode, **params)
    Network([text], {"x": uniform(seeded("same"), (1, 6, 6))}).check(CPU)


def test_a_vector_through_an_int8_1x1_convolution_is_an_inner_product():
    """The wheel's Convolution takes the vector for a picture with one channel, so its InnerProduct is the yardstick."""
    params, feed = {"num_output": 4, "weight_data_size": 24, "int8_scale_term": 1}, {"x": uniform(seeded("vector"), 6)}
    weights = {
        "weight_data": uniform(seeded("rows"), (4, 6)),
        "weight_data_int8_scales": 90,
        "bottom_blob_int8_scales": 80,
    }
    expected = Network([line("InnerProduct", "x", "out", **params)], feed, weights=weights).expected()
    Network([line("Convolution", "x", "out", kernel_w=1, **params)], feed, weights=weights).check(CPU, expected)


def test_a_grouped_1d_convolution_may_store_weights_for_a_square_kernel():
    text = line("ConvolutionDepthWise1D", "x", "out", num_output=4, kernel_w=3, group=2, weight_data_size=72)
    Network([text], {"x": uniform(seeded("square"), (4, 8))}).check(CPU)


def _inner_product(shape, int8):
    rng = seeded("InnerProduct", shape, int8)
    fan_in = shape[-1] if shape == (3, 20) else math.prod(shape)
    params = draw("InnerProduct", rng, num_output=7, weight_data_size=7 * fan_in, int8_scale_term=int8)
    return Network([line("InnerProduct", "x", "out", **with_activation(params))], {"x": uniform(rng, shape)})


@pytest.mark.parametrize("shape", [(19,), (1, 9), (3, 20), (4, 5), (5, 3, 2), (3, 2, 4, 2)], ids=str)
class TestInnerProduct:
    def test_floats(self, shape, target):
        _inner_product(shape, int8=0).check(target)

    def test_int8(self, shape, exact_target):
        _inner_product(shape, int8=2).check(exact_target)

    def test_batch(self, shape):
        check_batch(_inner_product(shape, int8=0))


@pytest.mark.parametrize(
    ("kind", "shape", "params", "message"),
    [
        ("Convolution", (3, 8, 8), {}, "takes 2 channels, not 3"),
        ("Convolution", (2, 2, 8), {}, "too small"),
        ("Convolution", (2, 2, 8, 8), {}, "takes 3 axes"),
        ("Convolution", (2, 8, 8), {"num_output": 0}, "num_output"),
        ("Convolution", (2, 8, 8), {"kernel_w": 0}, "kernel"),
        ("Convolution", (2, 8, 8), {"stride_w": 0}, "stride_w"),
        ("Convolution", (2, 8, 8), {"weight_data_size": 70}, "multiple of 36"),
        ("Convolution", (2, 8, 8), {"pad_left": 1, "pad_top": -233}, "mix"),
        ("Convolution", (2, 8, 8), {"pad_left": 1 << 20}, "too large"),
        ("Convolution", (2, 8, 8), {"pad_left": -233, "dilation_w": 1 << 30, "pad_value": 1}, "too large"),
        ("Convolution", (2, 8, 8), {"activation_type": 3}, "needs 2 activation_params"),
        ("Convolution", (2, 8, 8), {"dynamic_weight": True}, "takes 2 input blobs"),
        ("ConvolutionDepthWise", (2, 8, 8), {"group": 3}, "do not divide"),
        ("ConvolutionDepthWise1D", (6, 8), {"group": 2}, "takes 12 channels, not 6"),
        ("Deconvolution", (3, 8, 8), {}, "takes 2 channels, not 3"),
        ("Deconvolution", (2, 8, 8), {"stride_w": 1 << 20}, "too large"),
        ("Deconvolution", (2, 1, 1), {"stride_w": 1 << 20}, "too large"),
        ("Deconvolution", (2, 8, 8), {"pad_left": 5}, "leave nothing"),
        ("Deconvolution", (2, 8, 8), {"pad_left": -233, "output_w": 11}, "cannot cut"),
    ],
)
def test_what_does_not_fit_is_refused(kind, shape, params, message):
    check_refused(kind, shape, {"num_output": 4, "kernel_w": 3, "weight_data_size": 72} | params, message)


def test_inner_product_names_the_size_that_it_takes():
    check_refused("InnerProduct", (2, 3, 3), {"num_output": 2, "weight_data_size": 16}, "takes 8 values, not 18")
