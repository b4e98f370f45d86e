"""What GPUs get whose matrix units need shared memory, or that have none: both by way of NCNNPY_WITHOUT."""

from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
from ncnnpy.vk.features import MatrixShape, best_matrix_shape
from tests.gpu.test_limits import checked
from tests.graph.random_graphs import Sketch
from tests.wheel import Network, line


@pytest.fixture
def load(monkeypatch):
    """Planned as for a small GPU, with the kernels that would otherwise compete switched off."""

    def loaded(network, family):
        rivals = {"matrix", "matrix-staged", "staged", "winograd", "staged-fp16", "winograd-fp16"} - {family}
        monkeypatch.setenv("NCNNPY_WITHOUT", ",".join(rivals))
        net = network.load("vulkan", "fp16")
        backend = net._engine.planner.backend
        limits = replace(backend.target.limits, software=family == "matrix-staged", cores=2)
        backend.target = replace(backend.target, limits=limits)
        return net

    return loaded


def families(net, network):
    return {x.family for x in checked(net, network).schedule.dispatches if x.problem}


def uniform_filter(x, weight, **activation):
    filters = {"num_output": 32, "kernel_w": 3, "weight_data_size": 32 * 9 * len(x), **activation}
    return Network([line("Convolution", "x", "out", **filters)], {"x": x}, weights={"weight_data": np.float32(weight)})


def test_staged_matrices_take_unaligned_channels_strides_and_groups(load):
    s = Sketch("odd")
    stem = s.conv(s.input(3, 9, 11), 29, 3)
    part = s.add("Crop", stem, shape=(16, 9, 11), coffset=5, outw=11, outh=9, outc=16)
    s.conv(s.conv(s.conv(part, 16, 3, 2), 10, 3, group=2), 1)
    network = s.network()
    assert families(load(network, "matrix-staged"), network) == {"matrix-staged"}


@pytest.mark.parametrize("family", ["staged-fp16", "winograd-fp16"])
def test_a_long_sum_keeps_its_small_terms(family, load):
    """Summed in fp16 alone, 9216 ones come to 2048."""
    network = uniform_filter(np.ones((1024, 12, 12), np.float32), 1)
    net = load(network, family)
    assert families(net, network) == {family}
    np.testing.assert_array_equal(net.run(network.feed)["out"], 9216)


@pytest.mark.parametrize("family", ["staged-fp16", "winograd-fp16"])
def test_an_overflow_in_a_sum_is_reported_though_the_relu_would_hide_it(family, load):
    network = uniform_filter(np.full((1024, 12, 12), 300, np.float32), -300, activation_type=1)
    with pytest.raises(ncnnpy.PrecisionError):
        load(network, family).run(network.feed)


def test_a_name_that_is_no_kernels(monkeypatch):
    monkeypatch.setenv("NCNNPY_WITHOUT", "matrix, matrices")
    with pytest.raises(ncnnpy.InputError, match=r"NCNNPY_WITHOUT can list .*winograd.*, not 'matrices'"):
        uniform_filter(np.ones((8, 3, 3), np.float32), 1).load("vulkan")


@pytest.mark.parametrize(
    ("offered", "lanes", "best"),
    [
        ([(16, 8, 8), (16, 16, 16), (16, 8, 16)], 32, (16, 16, 16)),
        ([(8, 8, 16)], 16, (8, 8, 16)),
        ([(8, 16, 16)], 16, (8, 16, 16)),
        ([(4, 4, 4), (4, 8, 8), (16, 32, 32)], 16, (4, 8, 8)),
        ([(4, 4, 4), (64, 64, 16)], 64, None),
    ],
)
def test_the_shape_of_matrix_that_is_used(offered, lanes, best):
    assert best_matrix_shape([MatrixShape(*shape) for shape in offered], lanes) == best
