"""Buffers, each with an allocation of its own: the engine makes few, and places its tensors within them."""

from __future__ import annotations

import weakref
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.vk.api import Handle, OutOfMemoryError, call, create, destroy, struct, vk
from ncnnpy.vk.device import Device

_DEVICE_LOCAL, _HOST_VISIBLE, _HOST_COHERENT, _HOST_CACHED = 1, 2, 4, 8
_WHOLE_SIZE = 2**64 - 1
_USAGE = 0x1 | 0x2 | 0x10 | 0x20  # copied from and to, uniform and storage


class Memory(Enum):
    """The property flags that a memory type must have, and those that it should."""

    DEVICE = (0, _DEVICE_LOCAL)
    HOST = (_HOST_VISIBLE | _HOST_COHERENT, _HOST_CACHED)
    MAPPED_DEVICE = (_HOST_VISIBLE | _HOST_COHERENT, _DEVICE_LOCAL)
    """For the host to write, never to read. Its stores cross the bus at once, so no second copy follows."""
    RESULTS = (_HOST_VISIBLE, _HOST_CACHED | _HOST_COHERENT)
    """For the host to read much of. It is cached if at all possible, even if that takes `flush` and `invalidate`."""


def release_with(owner: object, device: Device, objects: list[tuple[str, Handle]]) -> None:
    """Destroy `objects`, last first, when `owner` is collected. At exit that is left to the system."""

    def release() -> None:
        if device.usable:
            destroy(device.handle, *reversed(objects))

    weakref.finalize(owner, release).atexit = False


def _best_type(device: Device, needs: Any, memory: Memory) -> int:
    must, should = memory.value
    usable = [
        i for i, flags in enumerate(device.memory_types) if needs.memoryTypeBits >> i & 1 and flags & must == must
    ]
    return max(usable, key=lambda i: device.memory_types[i] & should)


def allocate(device: Device, needs: Any, memory: Memory) -> Handle:
    """Memory of the best type that meets `needs`, a VkMemoryRequirements."""
    info = struct("MemoryAllocateInfo", allocationSize=needs.size, memoryTypeIndex=_best_type(device, needs, memory))
    allocation = vk().ffi.new("VkDeviceMemory *")
    try:
        call("vkAllocateMemory", device.handle, info.pointer, vk().ffi.NULL, allocation)
    except OutOfMemoryError as error:
        raise OutOfMemoryError(f"{needs.size / 2**20:,.0f} MiB could not be allocated: {error}") from error
    return allocation[0]


class Buffer:
    offset = 0

    def __init__(self, device: Device, size: int, memory: Memory) -> None:
        lib, ffi = vk().lib, vk().ffi
        self.size = size
        objects: list[tuple[str, Handle]] = []
        release_with(self, device, objects)
        self.handle: Handle = create("Buffer", device.handle, struct("BufferCreateInfo", size=size, usage=_USAGE))
        objects.append(("Buffer", self.handle))
        needs = struct("MemoryRequirements").pointer
        lib.vkGetBufferMemoryRequirements(device.handle, self.handle, needs)
        allocation = allocate(device, needs, memory)
        objects.insert(0, ("Memory", allocation))
        call("vkBindBufferMemory", device.handle, self.handle, allocation, 0)
        flags = device.memory_types[_best_type(device, needs, memory)]
        self.is_cached, self.is_coherent = bool(flags & _HOST_CACHED), bool(flags & _HOST_COHERENT)
        self.is_on_device = bool(flags & _DEVICE_LOCAL)
        self._device, self._allocation = device, allocation
        if memory is not Memory.DEVICE:
            address = ffi.new("void **")
            call("vkMapMemory", device.handle, allocation, 0, _WHOLE_SIZE, 0, address)
            self._address = int(ffi.cast("uintptr_t", address[0]))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "shape": (self.size,), "typestr": "|u1", "data": (self._address, False)}

    def bytes(self) -> Array:
        """A new view of a host buffer, which keeps the buffer alive."""
        return np.asarray(self)

    def flush(self) -> None:
        """Let the device see what the host wrote. Coherent memory does not need this."""
        self._synchronise("vkFlushMappedMemoryRanges")

    def invalidate(self) -> None:
        """Let the host see what the device wrote. Coherent memory does not need this."""
        self._synchronise("vkInvalidateMappedMemoryRanges")

    def _synchronise(self, function: str) -> None:
        whole = struct("MappedMemoryRange", memory=self._allocation, size=_WHOLE_SIZE)
        call(function, self._device.handle, 1, whole.pointer)


def mapped_on_device(device: Device, size: int) -> Buffer:
    """Or else in the host's memory, since many systems map only 256 MiB of a GPU's."""
    try:
        return Buffer(device, size, Memory.MAPPED_DEVICE)
    except OutOfMemoryError:
        return Buffer(device, size, Memory.HOST)


class Region(NamedTuple):
    """A part of a buffer, which is bound and copied like a whole one. To be bound, it starts at a multiple of 256."""

    buffer: Buffer
    offset: int
    size: int

    @property
    def handle(self) -> Handle:
        return self.buffer.handle
