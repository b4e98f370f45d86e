"""The threads and devices of one machine.

A thread takes one picture all the way: it decodes, waits for a device, and encodes. Codecs and devices work outside
the GIL, so the stages of different pictures overlap, and no more pictures are in memory than there are threads.
"""

from __future__ import annotations

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ncnnpy.errors import Error
from ncnnpy.jobs.batching import Batcher
from ncnnpy.jobs.spec import edition
from ncnnpy.jobs.work import Order, Outcome
from ncnnpy.tasks.inputs import Source, take
from ncnnpy.tasks.predictor import Predictor
from ncnnpy.tasks.result import Result

USUAL_THREADS = max(2, min(os.cpu_count() or 1, 16))


class Station:
    """A model on one device, for any number of threads."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        runner = predictor._runner
        runner.batcher = Batcher(predictor.net, frugal=runner.memory is not None)
        self._first = threading.Lock()
        self._is_settled = False

    def predict(self, source: Source, keep_outputs: bool = False) -> Result:
        taken = take(source, self.predictor._runner)
        # The first input settles the guesses and makes the plan, so it goes alone.
        with self._first:
            if not self._is_settled:
                result = self.predictor._answer(taken, source, keep_outputs)
                self._is_settled = True
                return result
        return self.predictor._answer(taken, source, keep_outputs)

    def fulfil(self, order: Order) -> Outcome:
        target = order.target
        try:
            result = self.predict(order.source, keep_outputs=target is not None and target.suffix.lower() == ".npz")
            # An order comes a second time if a worker died before it could report, and may have its file by then.
            if target and edition(target) in (None, order.replaces):
                result.save(target)
        except Error as error:
            return Outcome({"error": str(error)})
        except MemoryError:
            return Outcome({"error": "the host is out of memory"})
        return Outcome(result.to_json(), result._rows())


class LocalWorkers:
    """Each device has `threads` seats. Work takes the next seat that comes free, so a faster device gets more."""

    def __init__(self, predictors: Sequence[Predictor], threads: int = USUAL_THREADS) -> None:
        stations = [Station(predictor) for predictor in predictors]
        self.size = threads * len(stations)
        self.pool = ThreadPoolExecutor(self.size, "ncnnpy-job")
        self._seats: queue.SimpleQueue[Station] = queue.SimpleQueue()
        for station in stations * threads:
            self._seats.put(station)

    @contextlib.contextmanager
    def seat(self) -> Iterator[Station]:
        station = self._seats.get()
        try:
            yield station
        finally:
            self._seats.put(station)

    def fulfil(self, order: Order) -> Outcome:
        with self.seat() as station:
            return station.fulfil(order)

    def submit(self, order: Order) -> Future[Outcome]:
        return self.pool.submit(self.fulfil, order)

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
