"""Results that stay on the GPU, and the pool that their memory comes from."""

from __future__ import annotations

import os
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ncnnpy.arrays import Array, DeviceArray
from ncnnpy.errors import DeviceError
from ncnnpy.graph.node import Shape
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory

_SPARE_BUFFERS = 4


@dataclass(eq=False)
class Lease:
    """While it lives, nothing else is written to the buffer."""

    device: Device
    buffer: Buffer


class BufferPool:
    """The buffers for one output. Commands are recorded for each buffer, so using them again also saves that."""

    def __init__(self, device: Device, size: int) -> None:
        self._device, self._size = device, size
        self._spare: deque[Buffer] = deque(maxlen=_SPARE_BUFFERS)

    def lease(self) -> Lease:
        buffer = self._spare.pop() if self._spare else Buffer(self._device, self._size, Memory.DEVICE)
        lease = Lease(self._device, buffer)
        weakref.finalize(lease, self._spare.append, buffer).atexit = False
        return lease


@dataclass(eq=False, repr=False)
class GpuArray(DeviceArray):
    """The values are float32 in row-major order, whatever `dtype` they reach the host in."""

    lease: Lease
    shape: Shape
    dtype: np.dtype[Any]

    def check(self) -> None:
        if self.lease.device.lost:
            raise DeviceError("the device was lost, and this array with it: run the model that made it again")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        self.check()
        device, source = self.lease.device, self.lease.buffer
        with device.in_use():
            staging, commands = Buffer(device, source.size, Memory.HOST), Commands(device)
            memory, mark = staging.bytes(), os.urandom(8)
            memory.data[:8] = mark
            commands.copy(source, staging, 0, source.size)
            commands.finish().run()
        device.lost |= memory.data[:8] == mark  # A lost device may report work as done that it never did.
        self.check()
        values = memory.view(np.float32)[: np.prod(self.shape)].reshape(self.shape)
        return values.astype(self.dtype if dtype is None else dtype)
