"""Running a schedule: copy in, one submit, copy out.

A run borrows a slot, which has all the memory that a run writes, so threads never wait for each other's runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ncnnpy.errors import OverflowedError
from ncnnpy.gpu.run.caches import GpuCaches
from ncnnpy.gpu.run.linking import Linked, allocating
from ncnnpy.gpu.run.slot import Slot


class GpuProgram:
    def __init__(self, linked: Linked, checks_overflow: bool) -> None:
        self.linked = linked
        self._checks_overflow = checks_overflow
        self._device = linked.context.device
        self.idle = [Slot(linked)]
        """The last is the one that ran last."""

    @property
    def dispatches(self) -> int:
        return len(self.linked.steps)

    @property
    def device_bytes(self) -> int:
        return sum(self.linked.resident.values()) + self.linked.schedule.tensor_bytes

    def run(self, inputs: Sequence[Sequence[Any]], caches: GpuCaches | None = None) -> list[Any]:
        self._device.check()
        try:
            slot = self.idle.pop()
        except IndexError:
            with allocating(self._device, self.linked.schedule):
                slot = Slot(self.linked)
        # A slot whose run is interrupted is not put back: the device may still be using it.
        results, overflowed = slot.run(inputs, caches)
        culprit = slot.first_to_overflow(caches) if overflowed and self._checks_overflow else None
        self.idle.append(slot)
        if culprit is not None:
            raise OverflowedError(culprit)
        return results
