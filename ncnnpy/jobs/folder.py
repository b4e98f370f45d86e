"""A job of files: which of them are still to do, where each goes, and keeping a bounded number under way."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ncnnpy.errors import Error, InputError
from ncnnpy.files import sweep
from ncnnpy.jobs.inputs import Item, file_identity
from ncnnpy.jobs.outputs import LINES, Destination, one_for_each_file, refuse_original, refuse_replacing
from ncnnpy.jobs.resume.stamps import Stamps
from ncnnpy.jobs.search import Search
from ncnnpy.jobs.spec import JobSpec
from ncnnpy.jobs.work import Finish, Outcome, Pending, WorkOrder, ahead
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.task_runner import TaskRunner

if TYPE_CHECKING:
    from ncnnpy.jobs.resume.lines import Lines
    from ncnnpy.jobs.resume.record import Record

# In a folder, these tasks' results are stored as pictures, and the others' as arrays.
DRAWN = (TaskName.DETECT, TaskName.SEGMENT, TaskName.POSE, TaskName.OBB, TaskName.IMAGE)
# Outcomes are reported in order. With this many orders for each thread, a slow one does not hold the others up.
ORDERS_AHEAD = 32

Outcomes = Generator[tuple[Item, Outcome], None, None]


class Workforce(Protocol):
    """The threads of this machine, or a cluster."""

    size: int

    def submit(self, order: WorkOrder, finish: Finish | None = None) -> Pending[Outcome]: ...

    def close(self) -> None: ...


@dataclass
class FileJob:
    """To make one is to check that it would replace nothing that it must not."""

    spec: JobSpec
    predictor: TaskRunner
    """Tells the task and the settings. It need not be one that does the work."""
    items: Sequence[Item]
    search: Search
    """The one that found them."""
    destination: Destination | None
    overwrite: bool = False
    keep_existing: bool = False

    def __post_init__(self) -> None:
        self.strangers: list[Path] = []
        """The files that were replaced though no job had written them."""
        self._record, destination = None, self.destination
        if destination and destination.is_folder:
            from ncnnpy.jobs.resume.record import Record

            self._record = Record(destination.path, self.fingerprint)
            self._spare_originals(self._record)
            self.items = one_for_each_file(self.items, destination.path, self.search)
        elif destination:
            places = Stamps(self.fingerprint, destination.path.parent).places
            self.items = list({places(item)[0]: item for item in self.items}.values())
        if destination and destination.suffix in FORMATS:
            self._refuse_undrawable(destination.path)
        if not (self.keep_existing and self._record):
            inputs = (file for item in self.items for file in item.files)
            refuse_replacing(self._targets(), itertools.chain(self.spec.files(self.predictor.settings.given), inputs))

    def run(self, hire: Callable[[], Workforce]) -> Outcomes:
        """An outcome for each item, in order."""
        destination = self.destination
        with contextlib.ExitStack() as stack:
            if destination and destination.suffix == LINES:
                from ncnnpy.jobs.resume.lines import Lines

                lines = Lines(destination.path, self.fingerprint, self.items, self.overwrite, self.keep_existing)
                stack.enter_context(lines)
                yield from self._into_lines(stack.enter_context(contextlib.closing(hire())), lines)
                return
            if self._record:
                stack.callback(self._record.close)
            stack.callback(sweep, self._targets())
            workforce = stack.enter_context(contextlib.closing(hire()))
            yield from self._in_order(workforce, lambda item: self._start_file(workforce, item))

    def _in_order(self, workforce: Workforce, start: Callable[[Item], Pending[Outcome] | None]) -> Outcomes:
        """`start` gives None for an item that needs no work."""
        for item, pending in ahead(((x, start(x)) for x in self.items), ORDERS_AHEAD * workforce.size):
            yield item, pending.result() if pending else Outcome()

    def _into_lines(self, workforce: Workforce, lines: Lines) -> Outcomes:
        def start(item: Item) -> Pending[Outcome] | None:
            return None if lines.is_finished(item) else workforce.submit(WorkOrder(item.source))

        for item, outcome in self._in_order(workforce, start):
            if outcome.answer:
                lines.add(item, {"input": item.name, **outcome.answer})
            yield item, outcome

    def _start_file(self, workforce: Workforce, item: Item) -> Pending[Outcome] | None:
        record, target = self._record, self._target(item)
        is_there = target is not None and os.path.isfile(target)  # noqa: PTH113 (this never raises)
        if is_there and self.keep_existing:
            return None
        if not (record and target):
            return workforce.submit(WorkOrder(item.source, target, quality=self.spec.quality, picture=item.picture))
        stamp = record.stamp(item)
        if is_there and not self.overwrite and record.is_finished(target, item, stamp):
            return None

        def publish(outcome: Outcome) -> Outcome:
            if outcome.draft:
                try:
                    record.publish(outcome.draft, target, outcome.contents, stamp)
                except Error as error:
                    outcome.draft.discard()
                    return Outcome({"error": str(error)})
                if is_there and not record.has_named(target):
                    self.strangers.append(target)
            return outcome

        return workforce.submit(WorkOrder(item.source, target, is_recorded=True, quality=self.spec.quality), publish)

    def _refuse_undrawable(self, path: Path) -> None:
        if not any(item.is_picture or item.blobs for item in self.items):
            raise InputError(f"cannot write {path}: arrays give no picture to draw on; write a .npz")
        if (task := self.task_for(self.items[0])) and task in (TaskName.RAW, TaskName.EMBED):
            self.predictor.settings.state()
            raise InputError(
                f"cannot write {path}: {task.value} outputs cannot be drawn; name a --task, or write a .npz"
            )

    def _spare_originals(self, record: Record) -> None:
        """Inside an input folder, only a job's own outputs may be replaced. Those are not taken for inputs."""
        is_inside, outputs = cache(self.search.covers), set()
        inputs = cache(lambda: {item.identity for item in self.items})
        for item in self.items:
            target = self._target(item)
            if not (target and is_inside(target.parent) and os.path.isfile(target)):  # noqa: PTH113
                continue
            identity = file_identity(target)
            if identity != item.identity and record.is_own(target):
                outputs.add(identity)
            elif not (self.keep_existing or identity in inputs()):
                refuse_original(target)
        if outputs:
            self.items = [item for item in self.items if item.identity not in outputs]

    @cached_property
    def fingerprint(self) -> str:
        guesses = self.predictor.guesses() if any(item.is_picture for item in self.items) else None
        return self.spec.fingerprint(self.predictor.settings.stated, guesses)

    def task_for(self, item: Item) -> TaskName | None:
        """The task, as far as it can be told without a run."""
        if item.blobs and len(item.blobs) > 1 and self.predictor.named_pictures.give_a_picture(item.pictures):
            return TaskName.IMAGE
        return self._picture_task if item.is_picture else self.predictor.settings.stated.task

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
