"""The buffer in which a run's kernels tell the host what went wrong, and each other how far they are."""

from __future__ import annotations

import numpy as np

from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory, Region, mapped_on_device

FLAG_BYTES = 256
_COUNTER_BYTES = 128
"""Each of a relay's counters has a cache line to itself. The flags take the place of counter 0."""
OVERFLOWED, STALLED = 1, 1 << 32


class Status:
    def __init__(self, device: Device, last_counter: int) -> None:
        size = max(FLAG_BYTES, _COUNTER_BYTES * (last_counter + 1))
        self.buffer = mapped_on_device(device, size) if last_counter else Buffer(device, size, Memory.HOST)
        self.counters = Region(self.buffer, _COUNTER_BYTES, size - _COUNTER_BYTES)
        self.flags = self.buffer.bytes().view(np.uint64).data
        """The first item has `OVERFLOWED` and `STALLED`."""
