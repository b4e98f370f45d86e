"""A job of files: which of them are still to do, where each goes, and keeping a bounded number under way."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ncnnpy.errors import Error
from ncnnpy.files import sweep
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.outputs import LINES, Destination, refuse_replacing
from ncnnpy.jobs.resume.lines import Lines
from ncnnpy.jobs.resume.record import Record
from ncnnpy.jobs.spec import JobSpec, edition, stamp
from ncnnpy.jobs.work import Order, Outcome, Pending, ahead
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.task_runner import TaskRunner

# In a folder, these tasks' results are stored as pictures, and the others' as arrays.
DRAWN = (TaskName.DETECT, TaskName.SEGMENT, TaskName.POSE, TaskName.OBB, TaskName.IMAGE)
# Outcomes are reported in order. With this many orders for each thread, a slow one does not hold the others up.
ORDERS_AHEAD = 32

Outcomes = Generator[tuple[Item, Outcome], None, None]


class Workforce(Protocol):
    """The threads of this machine, or a cluster."""

    size: int

    def submit(self, order: Order) -> Pending[Outcome]: ...

    def close(self) -> None: ...


@dataclass
class FileJob:
    spec: JobSpec
    predictor: TaskRunner
    """Tells the task and the settings. It need not be one that does the work."""
    items: Sequence[Item]
    destination: Destination | None
    overwrite: bool = False

    def __post_init__(self) -> None:
        inputs = (file for item in self.items for file in item.files)
        refuse_replacing(self._targets(), itertools.chain(self.spec.files(self.predictor.settings.given), inputs))

    def run(self, hire: Callable[[], Workforce]) -> Outcomes:
        """An outcome for each item, in order."""
        destination = self.destination
        record = Record(destination.path) if destination and destination.is_folder else None
        try:
            with contextlib.closing(hire()) as workforce:
                if destination and destination.suffix == LINES:
                    yield from self._into_lines(workforce, destination.path)
                else:
                    yield from self._into_files(workforce, record)
        finally:
            sweep(self._targets())
            if record:
                record.drop_if_alone()

    def _into_files(self, workforce: Workforce, record: Record | None) -> Outcomes:
        def start(item: Item) -> Pending[Outcome] | None:
            target = self._target(item)
            order = Order(item.source, target, edition(target) if target else None)
            if record and target:
                mark = stamp(self.fingerprint, item.files)
                if record.is_finished(target, mark) and not self.overwrite:
                    return None
                record.begin(target, mark, order.replaces)
            return workforce.submit(order)

        for item, pending in ahead(((x, start(x)) for x in self.items), ORDERS_AHEAD * workforce.size):
            yield item, pending.result() if pending else Outcome()

    def _into_lines(self, workforce: Workforce, path: Path) -> Outcomes:
        with Lines(path, self.fingerprint, self.items, self.overwrite) as lines:
            started = ((x, None if lines.is_finished(x) else workforce.submit(Order(x.source))) for x in self.items)
            for item, pending in ahead(started, ORDERS_AHEAD * workforce.size):
                outcome = pending.result() if pending else Outcome()
                if pending:
                    lines.add(item, {"input": item.name, **outcome.answer})
                yield item, outcome

    @cached_property
    def fingerprint(self) -> str:
        return self.spec.fingerprint(self.predictor.settings.given)

    def task_for(self, item: Item) -> TaskName | None:
        """The task, as far as it can be told without a run."""
        return self._picture_task if item.is_picture else self.predictor.settings.given.task

    @cached_property
    def _picture_task(self) -> TaskName | None:
        try:
            return self.predictor.picture_task().name
        except Error:  # Each input reports that for itself.
            return None

    def _target(self, item: Item) -> Path | None:
        if self.destination is None:
            return None
        return self.destination.file_for(item, ".png" if self.task_for(item) in DRAWN else ".npz")

    def _targets(self) -> Iterator[Path]:
        return filter(None, map(self._target, self.items))
