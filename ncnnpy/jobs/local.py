"""The threads and devices of one machine.

A thread takes one picture all the way: it decodes, waits for a device, and encodes. Codecs and devices work outside
the GIL, so the stages of different pictures overlap, and no more pictures are in memory than there are threads.
"""

from __future__ import annotations

import contextlib
import os
import queue
import stat
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ncnnpy.errors import Error, InputError
from ncnnpy.files import check_writable, digest_of, withheld, writing
from ncnnpy.jobs.work import Finish, Outcome, WorkOrder
from ncnnpy.tasks.result import table_of
from ncnnpy.tasks.task_runner import TaskRunner

USUAL_THREADS = max(2, min(os.cpu_count() or 1, 16))


def fulfil(predictor: TaskRunner, order: WorkOrder) -> Outcome:
    """Whatever goes wrong with one input, the job goes on."""
    try:
        return _fulfilled(predictor, order)
    except Error as error:
        return Outcome({"error": str(error)})
    except MemoryError:
        return Outcome({"error": "the host is out of memory"})
    except Exception as error:  # noqa: BLE001
        return Outcome({"error": f"{type(error).__name__}: {error}"})


def _fulfilled(predictor: TaskRunner, order: WorkOrder) -> Outcome:
    target = order.target
    if target:
        old = check_writable(target)
        if order.is_recorded and old and not stat.S_ISREG(old.st_mode):
            raise InputError(f"cannot write {target}: it is not a regular file")
    result = predictor.predict_for(order.source, target, order.picture)
    answer, rows = result.to_json(), table_of(result)
    if target and order.is_recorded:
        with withheld() as drafts:
            result.save(target, quality=order.quality)
        with writing(target):
            return Outcome(answer, rows, drafts[0], digest_of(drafts[0].file))
    if target:
        result.save(target, quality=order.quality)
    return Outcome(answer, rows)


class LocalWorkers:
    """Each device has `threads` seats. Work takes the next seat that comes free, so a faster device gets more."""

    def __init__(self, predictors: Sequence[TaskRunner], threads: int = USUAL_THREADS) -> None:
        self.size = threads * len(predictors)
        self.pool = ThreadPoolExecutor(self.size, "ncnnpy-job")
        self._seats: queue.SimpleQueue[TaskRunner] = queue.SimpleQueue()
        for predictor in [*predictors] * threads:
            self._seats.put(predictor)

    @contextlib.contextmanager
    def seat(self) -> Iterator[TaskRunner]:
        predictor = self._seats.get()
        try:
            yield predictor
        finally:
            self._seats.put(predictor)

    def fulfil(self, order: WorkOrder) -> Outcome:
        with self.seat() as predictor:
            return fulfil(predictor, order)

    def submit(self, order: WorkOrder, finish: Finish | None = None) -> Future[Outcome]:
        return self.pool.submit(lambda: finish(self.fulfil(order)) if finish else self.fulfil(order))

    def close(self) -> None:
        """Finish what has begun, and drop the rest."""
        self.pool.shutdown(cancel_futures=True)


def once(note: Callable[[str], None]) -> Callable[[str], None]:
    """`note` without repeats, since each device's predictor makes the same guesses."""
    said: set[str] = set()

    def note_if_new(message: str) -> None:
        if message not in said:
            said.add(message)
            note(message)

    return note_if_new
