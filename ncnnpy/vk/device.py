"""A logical device and its queue. A process opens each GPU once."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ncnnpy.errors import DeviceError
from ncnnpy.vk.adapters import Adapter, has_started, memory_properties
from ncnnpy.vk.api import DeviceLostError, Handle, Struct, array, call, struct, texts, vk
from ncnnpy.vk.features import enabled
from ncnnpy.vk.statistics import EXTENSION as STATISTICS

_POLL_SECONDS = {"discrete": 0.004, "integrated": 0.001, "virtual": 0.001, "software": 0.0}
"""Polling would starve a software device of its cores, and an integrated one shares its power with the host."""
_ROBUSTNESS = "VK_EXT_pipeline_robustness"
_WAIT_SLICE_NS = 100_000_000
_PATIENCE_SECONDS = 60
_SOFTWARE_PATIENCE_SECONDS = 600
"""A software device compiles a shader when it first runs it."""

_devices: dict[int, Device] = {}
_opening = threading.Lock()
_forked = False


def _after_fork() -> None:
    """A child inherits the handles of a driver that has started, but not its threads or its memory."""
    global _forked
    _forked = has_started()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _fork_error() -> DeviceError:
    return DeviceError("Vulkan cannot be used after fork: start processes with multiprocessing's 'spawn' method")


def open_device(adapter: Adapter) -> Device:
    """The same device each time, until it is lost."""
    if _forked:
        raise _fork_error()
    with _opening:
        if adapter.index not in _devices or _devices[adapter.index].lost:
            _devices[adapter.index] = Device(adapter)
        return _devices[adapter.index]


def _destroy(handle: Handle) -> None:
    if not _forked:
        vk().lib.vkDestroyDevice(handle, vk().ffi.NULL)


class Device:
    def __init__(self, adapter: Adapter) -> None:
        ffi = vk().ffi
        self.adapter = adapter
        self.lost = False
        self._queue_lock = threading.Lock()
        self._last_waiter = threading.get_ident()
        extensions = [name for name in ["VK_KHR_portability_subset"] if name in adapter.extensions]
        features: Any = struct(
            "PhysicalDevice16BitStorageFeatures",
            storageBuffer16BitAccess=adapter.limits.fp16_storage,
            **enabled("16BitStorageFeatures", adapter.limits.features),
        )
        if newer := enabled("Vulkan12Features", adapter.limits.features):
            features = struct("PhysicalDeviceVulkan12Features", pNext=features, **newer)
        if adapter.limits.matrix_shape:
            extensions.append("VK_KHR_cooperative_matrix")
            features = struct("PhysicalDeviceCooperativeMatrixFeaturesKHR", pNext=features, cooperativeMatrix=1)
            features = struct(
                "PhysicalDeviceVulkan13Features", pNext=features, computeFullSubgroups=1, subgroupSizeControl=1
            )
        self.checks_bounds_unless_told = _ROBUSTNESS in adapter.extensions
        """NVIDIA's driver checks every access to a buffer, with three instructions, unless a pipeline declines."""
        if self.checks_bounds_unless_told:
            extensions.append(_ROBUSTNESS)
            features = struct("PhysicalDevicePipelineRobustnessFeaturesEXT", pNext=features, pipelineRobustness=1)
        self.reports_spills = adapter.profile.heeds_spills and STATISTICS in adapter.extensions
        if self.reports_spills:
            extensions.append(STATISTICS)
            kind = "PhysicalDevicePipelineExecutablePropertiesFeaturesKHR"
            features = struct(kind, pNext=features, pipelineExecutableInfo=1)
        queue = struct(
            "DeviceQueueCreateInfo",
            queueFamilyIndex=adapter.queue_family,
            queueCount=1,
            pQueuePriorities=array("float", [1]),
        )
        info = struct(
            "DeviceCreateInfo",
            pNext=features,
            pEnabledFeatures=struct("PhysicalDeviceFeatures", **enabled("Features", adapter.limits.features)),
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=texts(extensions),
        )
        handle, queues = ffi.new("VkDevice *"), ffi.new("VkQueue *")
        call("vkCreateDevice", adapter.handle, info.pointer, ffi.NULL, handle)
        vk().lib.vkGetDeviceQueue(handle[0], adapter.queue_family, 0, queues)
        self.handle: Handle = handle[0]
        weakref.finalize(self, _destroy, self.handle).atexit = False
        self._queue: Handle = queues[0]
        memory = memory_properties(adapter.handle).pointer
        self.memory_types: list[int] = [memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)]

    @property
    def usable(self) -> bool:
        """Whether this process may touch the device's handles at all."""
        return not _forked

    def check(self) -> None:
        """Raise unless the device can be given work."""
        if _forked:
            raise _fork_error()
        if self.lost:
            raise DeviceLostError("the device was lost")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around calls that make objects, any of which may be the first to learn that the device is lost."""
        self.check()
        try:
            yield
        except DeviceLostError:
            self.lost = True
            raise

    def submit(self, work: Struct, fences: Any) -> None:
        """Queue `work`, a VkSubmitInfo. The one fence in `fences` tells when it is done."""
        self._call("vkResetFences", self.handle, 1, fences)
        with self._queue_lock:
            self._call("vkQueueSubmit", self._queue, 1, work.pointer, fences[0])

    def wait(self, fences: Any, expected: float = 0.0) -> float:
        """Returns the seconds that it took, which are `expected` when the same work is next waited for.

        Polling sees the end 30 microseconds sooner than sleeping. That is worth a core only for short work, and only
        if no other thread uses the device and needs the GIL.
        """
        start, previous, self._last_waiter = time.perf_counter(), self._last_waiter, threading.get_ident()
        if expected < (longest := _POLL_SECONDS[self.adapter.kind]) and previous == threading.get_ident():
            status, device, fence = vk().lib.vkGetFenceStatus, self.handle, fences[0]
            while (state := status(device, fence)) > 0 and time.perf_counter() - start < longest:
                pass
            if state == 0:
                return time.perf_counter() - start
        patience = _SOFTWARE_PATIENCE_SECONDS if self.adapter.kind == "software" else _PATIENCE_SECONDS
        # Short waits let Ctrl-C through.
        while self._call("vkWaitForFences", self.handle, 1, fences, 1, _WAIT_SLICE_NS):
            if time.perf_counter() - start > patience:
                self.lost = True
                raise DeviceLostError(f"the device has not answered for {patience} seconds")
        return time.perf_counter() - start

    def is_busy(self, fences: Any) -> bool:
        """Whether the work that was submitted with this fence may still be running."""
        return bool(vk().lib.vkGetFenceStatus(self.handle, fences[0]) > 0)

    def _call(self, function: str, *args: Any) -> int:
        try:
            return call(function, *args)
        except DeviceLostError:
            self.lost = True
            raise
