"""The first convolution of a network, which reads the input as it was uploaded."""

import numpy as np
import pytest

import ncnnpy
from tests.gpu.test_limits import checked
from tests.wheel import Network, line, seeded, uniform


def stem(shape, outputs, **window):
    size = outputs * shape[0] * window["kernel_w"] * window.get("kernel_h", window["kernel_w"])
    layer = line("Convolution", "x", "out", num_output=outputs, bias_term=1, weight_data_size=size, **window)
    return Network([layer], {"x": uniform(seeded(shape), shape)})


def reads_the_upload(linked):
    (dispatch,) = (x for x in linked.schedule.dispatches if x.problem)
    return dispatch.operands[0].storage is linked.schedule.inputs[0].storage


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage", "fp16"])
@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((3, 9, 11), {"kernel_w": 3, "stride_w": 2, "pad_left": 1}),
        ((4, 7, 17), {"kernel_w": 8, "kernel_h": 2, "dilation_w": 2}),
        ((1, 5, 3), {"kernel_w": 1}),
    ],
    ids=["usual", "widest", "pointwise"],
)
def test_no_copy_comes_before_it(shape, window, precision):
    network = stem(shape, 13, **window)
    assert reads_the_upload(checked(network.load("vulkan", precision), network))


def test_switched_off_it_reads_a_copy(monkeypatch):
    monkeypatch.setenv("NCNNPY_WITHOUT", "stem")
    network = stem((3, 9, 11), 13, kernel_w=3)
    assert not reads_the_upload(checked(network.load("vulkan", "fp16"), network))


@pytest.mark.parametrize("value", [7e4, np.nan])
def test_an_input_beyond_fp16_is_reported_though_the_relu_would_hide_it(value):
    network = stem((3, 9, 11), 13, kernel_w=3, activation_type=1)
    network.weights["weight_data"] = np.float32(-1)
    network.feed["x"][2, 8, 10] = value
    with pytest.raises(ncnnpy.PrecisionError):
        network.load("vulkan", "fp16").run(network.feed)
