"""A logical device and its queue. A process opens each GPU once."""

from __future__ import annotations

import os
import threading
import time
from typing import Any

from ncnnpy.errors import DeviceError
from ncnnpy.vk.adapters import Adapter, memory_properties
from ncnnpy.vk.api import DeviceLostError, Handle, Struct, array, call, struct, texts, vk

_POLL_SECONDS = 0.004
_WAIT_SLICE_NS = 100_000_000
_PATIENCE_SECONDS = 600

_devices: dict[int, Device] = {}
_opening = threading.Lock()


def open_device(adapter: Adapter) -> Device:
    with _opening:
        if adapter.index not in _devices or _devices[adapter.index].lost:
            _devices[adapter.index] = Device(adapter)
        return _devices[adapter.index]


class Device:
    def __init__(self, adapter: Adapter) -> None:
        ffi = vk().ffi
        self.adapter = adapter
        self.lost = False
        self._process = os.getpid()
        self._queue_lock = threading.Lock()
        extensions = [name for name in ["VK_KHR_portability_subset"] if name in adapter.extensions]
        features: Any = struct(
            "PhysicalDevice16BitStorageFeatures", storageBuffer16BitAccess=adapter.limits.fp16_storage
        )
        if adapter.limits.matrix_size:
            extensions.append("VK_KHR_cooperative_matrix")
            features = struct("PhysicalDeviceCooperativeMatrixFeaturesKHR", pNext=features, cooperativeMatrix=1)
            features = struct("PhysicalDeviceVulkan12Features", pNext=features, shaderFloat16=1, vulkanMemoryModel=1)
            features = struct("PhysicalDeviceVulkan13Features", pNext=features, computeFullSubgroups=1)
        queue = struct(
            "DeviceQueueCreateInfo",
            queueFamilyIndex=adapter.queue_family,
            queueCount=1,
            pQueuePriorities=array("float", [1]),
        )
        info = struct(
            "DeviceCreateInfo",
            pNext=features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=texts(extensions),
        )
        handle, queues = ffi.new("VkDevice *"), ffi.new("VkQueue *")
        call("vkCreateDevice", adapter.handle, info.pointer, ffi.NULL, handle)
        vk().lib.vkGetDeviceQueue(handle[0], adapter.queue_family, 0, queues)
        self.handle: Handle = handle[0]
        self._queue: Handle = queues[0]
        memory = memory_properties(adapter.handle).pointer
        self.memory_types: list[int] = [memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)]

    @property
    def usable(self) -> bool:
        """A forked child inherits the handles, but not the driver's threads."""
        return self._process == os.getpid()

    def submit(self, work: Struct, fences: Any) -> None:
        """Queue `work`, a VkSubmitInfo. The one fence in `fences` tells when it is done."""
        if not self.usable:
            raise DeviceError("Vulkan cannot be used after fork: start processes with multiprocessing's 'spawn' method")
        self._call("vkResetFences", self.handle, 1, fences)
        with self._queue_lock:
            self._call("vkQueueSubmit", self._queue, 1, work.pointer, fences[0])

    def wait(self, fences: Any) -> None:
        """Polling sees the end 30 microseconds sooner than sleeping, but would starve a software device."""
        start = time.perf_counter()
        if self.adapter.kind != "software":
            status, device, fence = vk().lib.vkGetFenceStatus, self.handle, fences[0]
            while (state := status(device, fence)) > 0 and time.perf_counter() - start < _POLL_SECONDS:
                pass
            if state == 0:
                return
        # Short waits let Ctrl-C through.
        while self._call("vkWaitForFences", self.handle, 1, fences, 1, _WAIT_SLICE_NS):
            if time.perf_counter() - start > _PATIENCE_SECONDS:
                self.lost = True
                raise DeviceLostError(f"the device has not answered for {_PATIENCE_SECONDS} seconds")

    def _call(self, function: str, *args: Any) -> int:
        try:
            return call(function, *args)
        except DeviceLostError:
            self.lost = True
            raise
