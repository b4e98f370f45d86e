"""Host memory for a run's results. Large ones are lent to the caller, and their memory is used again once dropped."""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.layout import Layout, Place
from ncnnpy.gpu.run.linking import Linked, allocating
from ncnnpy.vk.api import DeviceLostError
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.memory import Buffer, Memory

_LEND_FROM_BYTES = 64 << 10
_DEAR_TO_COPY_BYTES = 1 << 20
_MOST_LENT = 3


class Landings:
    """Those of one slot. The last is never lent, so that a run always has one.

    A new landing takes as long as dozens of copies of a small result, and is wasted on a caller who keeps every result.
    So more of those are lent only once one has come back late.
    """

    def __init__(self, linked: Linked) -> None:
        self._linked, self.all = linked, [Landing(linked)]
        size = sum(linked.schedule.pages[Place.DOWNLOAD])
        self.lends = size >= _LEND_FROM_BYTES and self.all[0].is_cached
        self._most_lent = _MOST_LENT if size >= _DEAR_TO_COPY_BYTES else 1
        self._ran_out = False

    def free(self) -> tuple[Landing, bool]:
        """One that no earlier result uses, and whether it may be lent."""
        if not self.lends:
            return self.all[0], False
        number = next((i for i, landing in enumerate(self.all) if landing.is_free), len(self.all))
        if number == len(self.all):
            with allocating(self._linked.context.device, self._linked.schedule):
                self.all.append(Landing(self._linked))
        lend = number < self._most_lent
        if lend and self._ran_out:
            self._most_lent = min(self._most_lent + 1, _MOST_LENT)
        self._ran_out = not lend
        return self.all[number], lend


class Landing:
    def __init__(self, linked: Linked) -> None:
        self._linked = linked
        self._layouts = [x for x in linked.schedule.outputs if x.storage.place is Place.DOWNLOAD]
        self.pages = [
            Buffer(linked.context.device, size, Memory.RESULTS) for size in linked.schedule.pages[Place.DOWNLOAD]
        ]
        self.is_cached = all(page.is_cached for page in self.pages)
        """If not, each read crosses the bus, so the caller is better off with a copy."""
        self._incoherent = [page for page in self.pages if not page.is_coherent]
        self._outputs = self._views([page.bytes() for page in self.pages])
        self._loans: list[weakref.ref[Array]] = []
        self._spare: Future[list[Array]] | None = None
        self._witness = self._word_written_last() if self.pages else None
        self._mark = int.from_bytes(os.urandom(4), "little")

    def _word_written_last(self) -> memoryview:
        results = (step.dispatch.result for step in reversed(self._linked.steps))
        result = next(x for x in results if x.storage.place is Place.DOWNLOAD)
        page, start = self._linked.schedule.addresses[result.storage]
        return (
            self.pages[page].bytes().view(np.uint32)[(start + result.offset * result.storage.element.size) // 4 :].data
        )

    def run(self, commands: Commands, lend: bool) -> list[Array]:
        """The arrays to `lend`, if any. They are made while the device works.

        A lost device may report work as done that it never did. A mark where the last dispatch writes shows that.
        """
        if self._witness is None:
            commands.run()
            return []
        self._witness[0] = self._mark
        for page in self._incoherent:
            page.flush()
        lent = commands.run(self.lend if lend else None)
        for page in self._incoherent:
            page.invalidate()
        if self._witness[0] == self._mark:
            self._linked.context.device.lost = True
            raise DeviceLostError("the device reported a run as done that wrote no results")
        return lent or []

    @property
    def is_free(self) -> bool:
        return not [loan for loan in self._loans if loan() is not None]

    def lend(self) -> list[Array]:
        """NumPy makes every view of a result refer to these arrays, so they live as long as any of them."""
        roots = [page.bytes() for page in self.pages]
        self._loans = [weakref.ref(root) for root in roots]
        return self._views(roots)

    def copy(self) -> list[Array]:
        return [
            (array[:, : 1 + int(array[:, 0, 0].max())] if layout in self._linked.schedule.compacted else array).copy()
            for array, layout in zip(self._outputs, self._layouts, strict=True)
        ]

    def copy_to_keep(self) -> list[Array]:
        """For a caller who keeps every result, and so needs fresh memory for each.

        The system hands that out page by page, which takes longer than the copy. So another thread touches the pages
        for the next results while the device works.
        """
        if self._linked.schedule.compacted:
            return self.copy()
        spare = self._spare.result() if self._spare else [np.empty_like(x) for x in self._outputs]
        for target, source in zip(spare, self._outputs, strict=True):
            target[...] = source
        self._spare = _toucher().submit(_touched, self._outputs)
        return spare

    def _views(self, pages: Sequence[Array]) -> list[Array]:
        return [mapped(pages, layout, self._linked.schedule) for layout in self._layouts]


@cache
def _toucher() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "ncnnpy-pages")


def _touched(like: Sequence[Array]) -> list[Array]:
    return [np.full_like(x, 0) for x in like]


def mapped(pages: Sequence[Array], layout: Layout, schedule: Schedule) -> Array:
    """The array that an input or an output is, within the bytes of its pages."""
    storage = layout.storage
    page, start = schedule.addresses[storage]
    memory = pages[page][start : start + storage.count * storage.element.size]
    return memory.view(storage.element.dtype).reshape(layout.shape)
