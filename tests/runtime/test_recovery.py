"""A device that fails leads to the right answer or a clear error, and leaves the process usable."""

import gc
import weakref

import numpy as np
import pytest

import ncnnpy
from ncnnpy.vk import commands, device
from tests.gpu.faults import DEVICE_LOST, OUT_OF_MEMORY, Driver
from tests.wheel import Network, line

X = np.float32([-1, 2, -3])
ABSOLUTE = Network([line("AbsVal", "in", "out")], {"in": X})
TIMEOUT = 2


@pytest.fixture
def net():
    net = ABSOLUTE.load("vulkan")
    assert_right(net)
    return net


@pytest.fixture
def driver(net, monkeypatch):
    return Driver(monkeypatch)


def assert_right(net, x=X):
    np.testing.assert_array_equal(net.run({"in": x})["out"], np.abs(x))


def test_cached_plans_make_room(net, driver):
    old = weakref.ref(net.plan({"in": X}))
    driver.fault = lambda name, _: OUT_OF_MEMORY if name == "vkAllocateMemory" and old() else None
    assert_right(net, np.tile(X, 2))
    assert old() is None


def test_the_error_says_how_much_memory_is_needed(net, driver):
    driver.limit_allocations(1 << 19)
    with pytest.raises(ncnnpy.DeviceError, match=r"needs 2\.0 MiB .* 1 MiB could not be allocated"):
        net.run({"in": np.ones(1 << 18)})
    assert_right(net)


def test_a_batch_is_halved_until_it_fits(net, driver):
    driver.limit_allocations(3 * 4096)
    samples = [np.full(1024, -i) for i in range(9)]
    results = net.run_batch([{"in": x} for x in samples])
    np.testing.assert_array_equal([result["out"] for result in results], np.abs(samples))
    assert max(request.batch for request in net._engine.planner.segments) == 3


def test_the_host_running_out_of_memory(monkeypatch):
    def exhausted(*_):
        raise MemoryError("Unable to allocate 9 GiB")

    monkeypatch.setattr("ncnnpy.cpu.backend.evaluate", exhausted)
    with pytest.raises(ncnnpy.DeviceError, match="9 GiB"):
        ABSOLUTE.load("cpu").run({"in": X})


def test_every_model_goes_on_after_the_device_is_lost(net, driver):
    other = ABSOLUTE.load("vulkan")
    assert_right(other)
    driver.fail("vkQueueSubmit", DEVICE_LOST)
    for each in (net, other):
        with pytest.warns(RuntimeWarning, match="lost.*opened again"):
            assert_right(each)
    assert net._engine.planner.backend._context is other._engine.planner.backend._context


@pytest.mark.filterwarnings("ignore:the device")
def test_a_device_is_opened_again_only_once_and_the_lost_one_is_destroyed(net, driver):
    driver.fail("vkQueueSubmit", DEVICE_LOST, times=2)
    with pytest.raises(ncnnpy.DeviceError, match="lost"):
        net.run({"in": X})
    lost = weakref.ref(net._engine.planner.backend._context.device)
    assert_right(net)
    gc.collect()
    assert lost() is None


def test_work_that_was_never_done_is_not_taken_for_a_result(net, driver):
    """The fence is signalled by a submit without the commands, and the last run's results are still in memory."""

    def drop_commands(name, arguments):
        if name != "vkQueueSubmit":
            return None
        driver.fault = lambda *_: None
        queue, _, work, fence = arguments
        return driver.vkQueueSubmit(queue, 0, work, fence)

    driver.fault = drop_commands
    with pytest.warns(RuntimeWarning, match="wrote no results"):
        assert_right(net, 5 * X)


def test_a_wait_that_would_never_end(net, driver, monkeypatch):
    monkeypatch.setattr(device, "_SOFTWARE_PATIENCE_SECONDS", -1)

    def hang_once(name, _):
        if name != "vkWaitForFences":
            return None
        driver.fault = lambda *_: monkeypatch.undo()
        return TIMEOUT

    driver.fault = hang_once
    with pytest.warns(RuntimeWarning, match="has not answered"):
        assert_right(net)


def test_ctrl_c_keeps_the_memory_of_a_run_until_the_device_is_done(net, driver):
    def interrupt(name, _):
        if name == "vkWaitForFences":
            raise KeyboardInterrupt

    before = set(commands._abandoned)
    driver.fault = interrupt
    with pytest.raises(KeyboardInterrupt):
        net.run({"in": X})
    (interrupted,) = commands._abandoned - before
    driver.fault = lambda *_: None
    assert_right(net, 2 * X)
    commands.release_abandoned()
    assert interrupted not in commands._abandoned
