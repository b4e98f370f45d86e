"""What other systems and devices need: a loader in an unusual place, uncached memory, and a host that may sleep."""

import os
import shutil
import subprocess
import sys
from collections import deque
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ncnnpy.gpu.run import landing
from ncnnpy.runtime.choice import choose
from ncnnpy.vk import device as devices
from ncnnpy.vk import loader
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.memory import Buffer, Memory, _best_type
from tests.gpu.faults import Driver
from tests.wheel import Network, line

LOCAL, VISIBLE, COHERENT, CACHED = 1, 2, 4, 8


def test_macos_looks_in_the_sdk(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (file := tmp_path / "lib/libvulkan.1.dylib").touch()
    monkeypatch.setenv("VULKAN_SDK", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert loader.find_loader() == file


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_loader_is_opened_by_its_path(tmp_path):
    choose("vulkan")
    usual = next(word for word in Path("/proc/self/maps").read_text().split() if "/libvulkan.so" in word)
    elsewhere = shutil.copy(usual, tmp_path / "elsewhere.so")
    script = f"""
from ncnnpy.vk import adapters, loader
loader.import_with({str(elsewhere)!r})
assert adapters.adapters()
print(open("/proc/self/maps").read())
"""
    root = str(Path(__file__).parents[2])
    mapped = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": root}, text=True)
    assert str(elsewhere) in mapped
    assert usual not in mapped


class Recorder(Driver):
    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.calls = []

    def forward(self, name, function, arguments):
        self.calls.append(name)
        return function(*arguments)


@pytest.mark.parametrize(
    ("types", "best"),
    [
        ([LOCAL, VISIBLE | COHERENT, VISIBLE | CACHED, VISIBLE | COHERENT | CACHED], 3),
        ([LOCAL, LOCAL | VISIBLE | COHERENT, LOCAL | VISIBLE | CACHED], 2),
        ([LOCAL | VISIBLE | COHERENT], 0),
    ],
    ids=["desktop", "lunar-lake", "pi"],
)
def test_results_land_in_cached_memory_if_there_is_any(types, best):
    assert _best_type(SimpleNamespace(memory_types=types), SimpleNamespace(memoryTypeBits=-1), Memory.RESULTS) == best


@pytest.mark.parametrize(("cached", "coherent"), [(True, True), (True, False), (False, True)])
def test_results_are_lent_only_from_cached_memory_and_kept_in_step(cached, coherent, monkeypatch):
    def masked(*arguments):
        buffer = Buffer(*arguments)
        buffer.is_cached, buffer.is_coherent = cached, coherent
        return buffer

    network = Network([line("AbsVal", "in", "out")], {"in": -np.arange(1 << 16, dtype=np.float32)})
    net = network.load("vulkan", "fp32")
    monkeypatch.setattr(landing, "Buffer", masked)
    net.run(network.feed)
    driver = Recorder(monkeypatch)
    result = net.run(network.feed)["out"]
    assert np.array_equal(result, np.arange(1 << 16))
    [page] = net._engine.segment(network.feed).program.idle[0]._landings.all[0].pages
    assert np.shares_memory(result, page.bytes()) == cached
    order = ["vkFlushMappedMemoryRanges", "vkQueueSubmit", "vkInvalidateMappedMemoryRanges"]
    assert [name for name in driver.calls if name in order] == (["vkQueueSubmit"] if coherent else order)


@pytest.mark.parametrize(
    ("values", "held", "made", "last_is_lent"),
    [(1 << 15, 1, 2, True), (1 << 15, 2, 3, True), (1 << 15, 99, 2, False), (1 << 18, 99, 4, False)],
)
def test_memory_for_results_grows_only_for_a_caller_who_gives_it_back(values, held, made, last_is_lent):
    network = Network([line("AbsVal", "in", "out")], {"in": np.zeros(values, np.float32)})
    net, results = network.load("vulkan", "fp32"), deque(maxlen=held)
    for number in range(12):
        results.append((number, net.run({"in": np.full(values, -number, np.float32)})["out"]))
        assert all(np.all(result == want) for want, result in results)
    landings = net._engine.segment(network.feed).program.idle[0]._landings.all
    assert len(landings) == made
    assert any(np.shares_memory(results[-1][1], x.pages[0].bytes()) for x in landings) == last_is_lent


@pytest.mark.parametrize(
    ("kind", "seconds", "polls"),
    [("discrete", 0.002, True), ("discrete", 0.02, False), ("integrated", 0.002, False), ("software", 0.0, False)],
)
def test_only_work_that_was_short_last_time_is_polled_for(kind, seconds, polls, monkeypatch):
    device = devices.open_device(choose("vulkan"))
    monkeypatch.setattr(device, "adapter", replace(device.adapter, kind=kind))
    commands = Commands(device).finish()
    readings = iter([0.0])
    monkeypatch.setattr(devices, "time", SimpleNamespace(perf_counter=lambda: next(readings, seconds)))
    commands.run()
    driver = Recorder(monkeypatch)
    commands.run()
    assert ("vkGetFenceStatus" in driver.calls) == polls
