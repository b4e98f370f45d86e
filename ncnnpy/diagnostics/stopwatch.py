"""Timing a linked schedule on its device: as a whole, or dispatch by dispatch from the device's timestamps."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError
from ncnnpy.gpu.run.linking import Linked
from ncnnpy.gpu.run.slot import Slot
from ncnnpy.vk.commands import Commands

Inputs = Sequence[Sequence[Any]]
"""The samples of each of a graph's inputs."""

SECONDS = 0.2
"""How long one measurement lasts, and so does its warm-up."""


class Stopwatch:
    """It replays a slot's last run, since a device can be faster on zeros than on real values."""

    def __init__(self, slot: Slot) -> None:
        self.slot, self.linked = slot, slot.linked
        if not (adapter := slot.linked.context.device.adapter).timestamp_ns:
            raise DeviceError(f"{adapter.name} has no timestamps to time dispatches with")

    @staticmethod
    def of(linked: Linked, inputs: Inputs) -> Stopwatch:
        slot = Slot(linked)
        slot.run(inputs)
        return Stopwatch(slot)

    def whole(self) -> float:
        """The seconds from submitting the commands of a normal run to seeing them done."""
        return clock(self.slot.latest().commands.run)

    def each(self) -> Array:
        """The seconds of each of `linked.steps`, when it runs alone."""
        self._timed.run()
        return self._timed.seconds()

    @cached_property
    def _timed(self) -> Commands:
        context, pages = self.linked.context, self.slot.latest().pages
        commands = Commands(context.device)
        launches = self.linked.launches(pages, self.slot.status.buffer, relays=False)
        commands.launch(context.pipelines, launches, timed=True)
        return commands.finish()


def clock(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def alternate(*readings: Callable[[], Any], at_least: int = 5) -> list[Array]:
    """A series of each reading, along axis 0. They take turns, so that a drifting clock rate touches all alike."""

    def rounds(count: int) -> list[list[Any]]:
        taken: list[list[Any]] = []
        deadline = time.perf_counter() + SECONDS
        while len(taken) < count or time.perf_counter() < deadline:
            taken.append([read() for read in readings])
        return taken

    rounds(1)  # An idle GPU lowers its clocks, and takes a moment under load to raise them.
    return [np.array(series) for series in zip(*rounds(at_least), strict=True)]


def medians(*readings: Callable[[], Any]) -> list[Any]:
    return [np.median(series, axis=0) for series in alternate(*readings)]
