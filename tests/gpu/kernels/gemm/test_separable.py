"""A depthwise convolution fused into the 1x1 convolution after it."""

from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
from tests.gpu.test_limits import checked
from tests.wheel import Network, line, seeded, uniform

MATRICES = ("vulkan", "fp16")


def separable(channels, feed, **depthwise):
    taps = depthwise["kernel_w"] * depthwise.get("kernel_h", depthwise["kernel_w"])
    first = {"num_output": channels, "group": channels, "weight_data_size": channels * taps, **depthwise}
    lines = [
        line("ConvolutionDepthWise", "x", "middle", **first),
        line("Convolution", "middle", "out", num_output=21, kernel_w=1, bias_term=1, weight_data_size=21 * channels),
    ]
    return Network(lines, {"x": feed})


@pytest.mark.parametrize(
    ("channels", "depthwise"),
    [
        (13, {"kernel_w": 3, "pad_left": 1, "bias_term": 1, "activation_type": 3, "activation_params": (-0.1, 0.4)}),
        (72, {"kernel_w": 5, "kernel_h": 2, "stride_w": 2, "activation_type": 2, "activation_params": (0.3,)}),
    ],
)
def test_it_is_one_dispatch_with_the_wheels_answer(channels, depthwise):
    network = separable(channels, uniform(seeded(channels), (channels, 8, 9)), **depthwise)
    network.check(MATRICES)
    dispatches = network.load(*MATRICES)._engine.segment(network.feed).program.linked.schedule.dispatches
    assert any(len(dispatch.layers) == 2 for dispatch in dispatches)


@pytest.mark.parametrize(
    ("without", "precision", "depthwise"),
    [
        ("", "fp32", {"pad_left": 1, "bias_term": 1, "activation_type": 1}),
        ("", "fp32", {"dilation_w": 2, "activation_type": 3, "activation_params": (-0.1, 0.4)}),
        ("", "fp16-storage", {"kernel_h": 2, "stride_w": 2, "activation_type": 2, "activation_params": (0.3,)}),
        ("separable-staged", "fp32", {}),
    ],
    ids=["relu", "dilated", "strided", "off"],
)
def test_a_gpu_joins_them_without_matrix_units_too(without, precision, depthwise, monkeypatch):
    monkeypatch.setenv("NCNNPY_WITHOUT", without)
    network = separable(13, uniform(seeded(13), (13, 8, 9)), kernel_w=3, **depthwise)
    net = network.load("vulkan", precision)
    backend = net._engine.planner.backend
    backend.target = replace(backend.target, limits=replace(backend.target.limits, software=False))
    kernels = {x.kernel for x in checked(net, network).schedule.dispatches}
    assert ("separable-staged" in kernels, "depthwise" in kernels) == (not without, bool(without))


def test_an_overflow_between_the_two_is_reported_though_the_clamp_would_hide_it():
    activation = {"activation_type": 3, "activation_params": (0, 6)}
    network = separable(13, np.full((13, 8, 9), 6e4, np.float32), kernel_w=3, pad_left=1, bias_term=1, **activation)
    network.weights["weight_data"] = np.float32(1)
    with pytest.raises(ncnnpy.PrecisionError):
        network.load(*MATRICES).run(network.feed)
