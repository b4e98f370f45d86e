"""Answers stay right on stale memory and under the limits of smaller devices."""

from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
from ncnnpy.gpu.ir.layout import Place
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.run import landing, slot
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.memory import Buffer, Memory
from tests.gpu import hazards, networks
from tests.graph.random_graphs import Sketch
from tests.wheel import assert_close


def with_limits(network, precision="fp32", **limits):
    net = network.load("vulkan", precision)
    backend = net._engine.planner.backend
    backend.target = replace(backend.target, limits=replace(backend.target.limits, **limits))
    backend._store._page_limit = backend.target.limits.binding_bytes
    return net


def checked(net, network):
    """The linked program, once its answers are seen to be the wheel's and its schedule to be sound."""
    results = net.run(network.feed, network.outputs)
    for blob, want in network.expected().items():
        assert_close(results[blob], want, net.precision)
    linked = net._engine.segment(network.feed, network.outputs).program.linked
    hazards.check_limits(linked.schedule, linked.steps, net._engine.planner.backend.target.limits)
    hazards.check_accesses(linked.schedule, linked.steps)
    return linked


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_memory_full_of_nan_changes_nothing(precision, monkeypatch):
    network, arenas = networks.branches(), []
    clean = network.load("vulkan", precision).run(network.feed, network.outputs)

    def poisoned(device, size, memory):
        buffer = Buffer(device, size, Memory.HOST)
        buffer.bytes()[:] = 0xFF  # NaN in fp32 and in fp16
        arenas.extend([buffer] * (memory is Memory.DEVICE))
        return buffer

    monkeypatch.setattr(slot, "Buffer", poisoned)
    monkeypatch.setattr(landing, "Buffer", poisoned)
    net = network.load("vulkan", precision)
    checked(net, network)
    assert arenas
    np.testing.assert_equal(net.run(network.feed, network.outputs), clean)


def test_weights_larger_than_one_binding():
    network, limit = networks.dense_layer(100, 500), 64 << 10
    weights = checked(with_limits(network, binding_bytes=limit), network).schedule.weights
    assert sum(x.size for x in weights) > 3 * limit


def test_an_arena_of_several_pages():
    network = networks.branches(size=(25, 23))
    roomy = checked(with_limits(network), network).schedule
    net = with_limits(network, binding_bytes=max(x.size for x in roomy.addresses))
    assert len(checked(net, network).schedule.pages[Place.ARENA]) > 1


def test_grids_past_the_limit():
    network = networks.branches(size=(25, 23))
    linked = checked(with_limits(network, groups=2), network)
    assert len(linked.steps) > len(linked.schedule.dispatches)


def test_a_tensor_larger_than_one_binding_is_refused():
    network = networks.branches(size=(25, 23))
    with pytest.raises(ncnnpy.DeviceError, match="smaller input"):
        with_limits(network, binding_bytes=4096).run(network.feed)


def test_the_portable_kernels_with_the_limits_of_a_raspberry_pi():
    network = networks.every_shader()
    net = network.load("vulkan", "fp16-storage")
    net._engine.planner.backend.target = Target(Limits(), fp16=True)
    assert not any("matrix" in x.shader for x in checked(net, network).schedule.dispatches)


def test_few_registers_keep_a_depthwise_window_short_and_rolled():
    s = Sketch("depthwise")
    s.conv(s.input(8, 48, 48), 8, 5, group=8)
    network = s.network()
    for registers, run_and_unrolled_taps in ((128, (4, 49)), (64, (1, 9))):
        linked = checked(with_limits(network, registers=registers, cores=1), network)
        [dispatch] = (x for x in linked.schedule.dispatches if x.shader == "depthwise")
        assert dispatch.settings[-3:-1] == run_and_unrolled_taps
