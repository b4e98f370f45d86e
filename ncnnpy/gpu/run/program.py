"""Running a schedule: copy in, one submit, copy out.

A run borrows a slot, which has all the memory that a run writes, so threads never wait for each other's runs.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import PrecisionError
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.layout import Layout, Place
from ncnnpy.gpu.run.linking import Linked
from ncnnpy.gpu.run.transfer import fill
from ncnnpy.laps import lap
from ncnnpy.vk.api import DeviceLostError, OutOfMemoryError
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory

_LEND_FROM_BYTES = 256 << 10
_MAX_LANDINGS = 4


@contextmanager
def allocating(device: Device, plan: Schedule) -> Iterator[None]:
    """Around making what a schedule needs. If memory runs out, the error says how much that is in all."""
    try:
        with device.in_use():
            yield
    except OutOfMemoryError as error:
        needed = sum(x.size for x in plan.weights) + sum(map(sum, plan.pages.values()))
        raise OutOfMemoryError(
            f"the model needs {needed / 2**20:,.1f} MiB for this input, and {device.adapter.name} has "
            f"{device.adapter.memory_bytes / 2**20:,.0f} MiB in all: {error}"
        ) from error


class GpuProgram:
    def __init__(self, linked: Linked, checks_overflow: bool) -> None:
        self.linked = linked
        self._checks_overflow = checks_overflow
        self._device = linked.context.device
        self._idle = [Slot(linked)]

    @property
    def dispatches(self) -> int:
        return len(self.linked.steps)

    @property
    def device_bytes(self) -> int:
        return self.linked.weight_bytes + sum(self.linked.schedule.pages[Place.ARENA])

    def run(self, inputs: Sequence[Sequence[Array]]) -> list[Array]:
        self._device.check()
        try:
            slot = self._idle.pop()
        except IndexError:
            with allocating(self._device, self.linked.schedule):
                slot = Slot(self.linked)
        # A slot whose run is interrupted is not put back: the device may still be using it.
        results, overflowed = slot.run(inputs)
        self._idle.append(slot)
        if overflowed and self._checks_overflow:
            raise PrecisionError("a value overflowed fp16, or is NaN")
        return results


class Slot:
    def __init__(self, linked: Linked) -> None:
        device, sizes = linked.context.device, linked.schedule.pages
        self.linked = linked
        self.pages = {
            Place.ARENA: [Buffer(device, size, Memory.DEVICE) for size in sizes[Place.ARENA]],
            Place.UPLOAD: [_upload_page(device, size) for size in sizes[Place.UPLOAD]],
        }
        self.flag = Buffer(device, 256, Memory.HOST)
        self._overflowed = self.flag.bytes().view(np.uint32).data
        uploads = [page.bytes() for page in self.pages[Place.UPLOAD]]
        self.inputs = [_view(uploads, layout, linked) for layout in linked.schedule.inputs]
        self._landings = [Landing(self)]
        self._lends = sum(sizes[Place.DOWNLOAD]) >= _LEND_FROM_BYTES

    def run(self, inputs: Sequence[Sequence[Array]]) -> tuple[list[Array], bool]:
        """The results, and whether a value overflowed fp16 on the way."""
        lap("find the plan")
        for target, samples in zip(self.inputs, inputs, strict=True):
            fill(target, samples)
        lap("copy in")
        self._overflowed[0] = 0
        landing, lend = self._landing() if self._lends else (self._landings[0], False)
        landing.run()
        results = landing.lend() if lend else [array.copy() for array in landing.outputs]
        lap("copy out")
        return results, bool(self._overflowed[0])

    def _landing(self) -> tuple[Landing, bool]:
        """A landing that no earlier result uses, and whether it may be lent. The last one never is."""
        landing = next((landing for landing in self._landings if landing.is_free), None)
        if landing is None:
            with allocating(self.linked.context.device, self.linked.schedule):
                self._landings.append(landing := Landing(self))
        return landing, self._landings.index(landing) < _MAX_LANDINGS - 1


class Landing:
    """Host memory for results, with the commands that write to it.

    Large results are lent to the caller rather than copied. The memory is used again once all of them are dropped.
    """

    def __init__(self, slot: Slot) -> None:
        linked = self._linked = slot.linked
        self.pages = [
            Buffer(linked.context.device, size, Memory.HOST) for size in linked.schedule.pages[Place.DOWNLOAD]
        ]
        self.outputs = self._views([page.bytes() for page in self.pages])
        self.commands = Commands(linked.context.device)
        self.commands.launch(
            linked.context.pipelines, linked.launches({**slot.pages, Place.DOWNLOAD: self.pages}, slot.flag)
        )
        self.commands.finish()
        self._loans: list[weakref.ref[Array]] = []
        self._witness = self._word_written_last() if self.pages else None
        self._mark = int.from_bytes(os.urandom(4), "little")

    def _word_written_last(self) -> memoryview:
        results = (step.dispatch.result for step in reversed(self._linked.steps))
        result = next(x for x in results if x.storage.place is Place.DOWNLOAD)
        page, start = self._linked.schedule.addresses[result.storage]
        return (
            self.pages[page].bytes().view(np.uint32)[(start + result.offset * result.storage.element.size) // 4 :].data
        )

    def run(self) -> None:
        """A lost device may report work as done that it never did. A mark where the last dispatch writes shows that."""
        if self._witness is None:
            return
        self._witness[0] = self._mark
        self.commands.run()
        if self._witness[0] == self._mark:
            self._linked.context.device.lost = True
            raise DeviceLostError("the device reported a run as done that wrote no results")

    @property
    def is_free(self) -> bool:
        return all(loan() is None for loan in self._loans)

    def lend(self) -> list[Array]:
        """NumPy makes every view of a result refer to these arrays, so they live as long as any of them."""
        roots = [page.bytes() for page in self.pages]
        self._loans = [weakref.ref(root) for root in roots]
        return self._views(roots)

    def _views(self, pages: Sequence[Array]) -> list[Array]:
        return [_view(pages, layout, self._linked) for layout in self._linked.schedule.outputs]


def _upload_page(device: Device, size: int) -> Buffer:
    try:
        return Buffer(device, size, Memory.MAPPED_DEVICE)
    except OutOfMemoryError:  # many systems map only 256 MiB of a GPU's memory
        return Buffer(device, size, Memory.HOST)


def _view(pages: Sequence[Array], layout: Layout, linked: Linked) -> Array:
    storage = layout.storage
    page, start = linked.schedule.addresses[storage]
    return (
        pages[page][start : start + storage.count * storage.element.size]
        .view(storage.element.dtype)
        .reshape(layout.shape)
    )
