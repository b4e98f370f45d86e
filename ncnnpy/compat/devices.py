"""The machine's GPUs and CPUs, as ncnn describes them."""

from __future__ import annotations

import os

from ncnnpy.compat.allocators import VkAllocator, VkBlobAllocator, VkStagingAllocator
from ncnnpy.compat.status import FAILED, OK, failure, note
from ncnnpy.errors import DeviceError
from ncnnpy.runtime import backends
from ncnnpy.runtime.choice import why_no_gpu
from ncnnpy.vk.adapters import adapters
from ncnnpy.vk.api import struct, vk

_TYPES = ("discrete", "integrated", "virtual", "software")


class GpuInfo:
    def __init__(self, device_index: int = 0) -> None:
        if not 0 <= device_index < get_gpu_count():
            raise DeviceError(f"there is no Vulkan device {device_index}: the machine has {get_gpu_count()}")
        self._adapter = adapters()[device_index]
        self._properties = struct("PhysicalDeviceProperties").pointer
        vk().lib.vkGetPhysicalDeviceProperties(self._adapter.handle, self._properties)

    def device_name(self) -> str:
        return self._adapter.name

    def type(self) -> int:
        """0 is discrete, 1 integrated, 2 virtual and 3 software."""
        return _TYPES.index(self._adapter.kind)

    def api_version(self) -> int:
        return int(self._properties.apiVersion)

    def driver_version(self) -> int:
        return int(self._properties.driverVersion)

    def vendor_id(self) -> int:
        return int(self._properties.vendorID)

    def device_id(self) -> int:
        return int(self._properties.deviceID)

    def pipeline_cache_uuid(self) -> memoryview:
        return memoryview(bytes(self._properties.pipelineCacheUUID))


class VulkanDevice:
    def __init__(self, device_index: int = 0) -> None:
        self.index = device_index
        self._info = GpuInfo(device_index)

    def info(self) -> GpuInfo:
        return self._info

    def get_heap_budget(self) -> int:
        """In MiB: half of the device's memory, since programs size their tiles by it and others use the GPU too."""
        return adapters()[self.index].memory_bytes // 2 >> 20

    def acquire_blob_allocator(self) -> VkAllocator:
        return VkBlobAllocator(self)

    def acquire_staging_allocator(self) -> VkAllocator:
        return VkStagingAllocator(self)

    def reclaim_blob_allocator(self, vkallocator: VkAllocator) -> None:
        """Has no effect."""

    reclaim_staging_allocator = reclaim_blob_allocator


def get_gpu_count() -> int:
    return sum(device.kind != "cpu" for device in backends.devices())


def get_default_gpu_index() -> int:
    """That of the best device, or -1."""
    found = adapters() if get_gpu_count() else ()
    return min(range(len(found)), key=lambda i: (_TYPES.index(found[i].kind), -found[i].memory_bytes), default=-1)


def get_gpu_info(device_index: int = 0) -> GpuInfo:
    return GpuInfo(device_index)


def get_gpu_device(device_index: int = 0) -> VulkanDevice | None:
    try:
        return VulkanDevice(device_index)
    except DeviceError as error:
        failure(error)
        return None


def create_gpu_instance(driver_path: str | None = None) -> int:
    """Tells whether there is a device. Vulkan's own loader chooses the driver."""
    if get_gpu_count():
        return OK
    note(why_no_gpu())
    return FAILED


def destroy_gpu_instance() -> None:
    """Has no effect: devices stay open until the process ends."""


def get_cpu_count() -> int:
    return os.cpu_count() or 1
