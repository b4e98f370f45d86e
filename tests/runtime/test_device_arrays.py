"""Results that stay on the device, and feed other runs."""

import numpy as np
import pytest

import ncnnpy

X = np.arange(30, dtype=np.float32).reshape(2, 3, 5)


def times(factor, device, precision="fp32"):
    param = f"7767517\n2 2\nInput in 0 1 in\nBinaryOp out 1 1 in out 0=2 1=1 2={factor:.1f}\n"
    return ncnnpy.load(param.encode(), b"", device=device, precision=precision)


def kept(net, x):
    return net.run({"in": x}, on_device=True)["out"]


@pytest.mark.parametrize("first", [("cpu",), ("vulkan",), ("vulkan", "fp16")])
@pytest.mark.parametrize("second", [("cpu",), ("vulkan",), ("vulkan", "fp16")])
def test_any_net_takes_another_ones_result(first, second):
    out, other = kept(times(2, *first), X), times(3, *second)
    assert isinstance(out, ncnnpy.DeviceArray)
    assert (out.shape, out.dtype) == (X.shape, np.float32)
    for result in [other.run({"in": out}), *other.run_batch([{"in": out}] * 2), *other.map([{"in": out}])]:
        np.testing.assert_array_equal(result["out"], 6 * X)


def test_a_chain_makes_no_trip_to_the_host(monkeypatch):
    net = times(2, "vulkan")
    x = kept(net, X)
    with monkeypatch.context() as patch:
        patch.setattr(type(x), "__array__", lambda *_, **__: pytest.fail("it was downloaded"))
        for _ in range(9):
            x = kept(net, x)
    np.testing.assert_array_equal(x, 1024 * X)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_it_never_changes(device):
    with times(2, device) as net:
        held = [kept(net, X + i) for i in range(40)]
        np.asarray(held[0])[...] = -1
    for i, array in enumerate(held):
        np.testing.assert_array_equal(array, 2 * (X + i))


def test_dropped_results_give_their_memory_to_later_ones():
    net = times(2, "vulkan")
    assert len({kept(net, X).lease.buffer for _ in range(10)}) == 1


def test_it_outlives_the_move_to_fp32(monkeypatch):
    param = b"7767517\n2 2\nInput in 0 1 in\nPooling out 1 1 in out 4=1\n"
    net, large = ncnnpy.load(param, b"", device="vulkan", precision="fp16"), kept(times(1e5, "vulkan"), X)
    monkeypatch.setattr(net._engine.planner, "_may_widen", True)
    with pytest.warns(RuntimeWarning, match="fp32 from now on"):
        np.testing.assert_array_equal(kept(net, large), [14e5, 29e5])


def test_it_is_lost_with_its_device(monkeypatch):
    out = kept(times(2, "vulkan"), X)
    monkeypatch.setattr(out.lease.device, "lost", True)
    with pytest.raises(ncnnpy.DeviceError, match="lost, and this array with it"):
        np.asarray(out)
