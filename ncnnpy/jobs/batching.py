"""Many threads at one device. Runs that wait for it and have equal sizes go as one batch."""

from __future__ import annotations

import math
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ncnnpy.errors import Error
from ncnnpy.net import Net
from ncnnpy.runtime.feeds import Pixels
from ncnnpy.runtime.plan import Arrays

# While one run computes, the other is filled and submitted. Each has memory of its own on the device.
IN_FLIGHT = 2
# Each size of batch needs a plan, so there are few.
BATCHES = (8, 4, 2, 1)
# An input of this size keeps a GPU busy by itself.
MOST_PIXELS = 1 << 20


@dataclass(eq=False)
class _Run:
    feed: Mapping[str, Any]
    kind: Hashable
    """Equal for runs that can share a batch."""
    is_over: bool = False
    result: Arrays | None = None


class Batcher:
    """Stands in for `Net.run`. It never waits for a batch to fill: one forms only while the device is busy."""

    def __init__(self, net: Net, frugal: bool = False) -> None:
        """`frugal` keeps to the memory of a single run."""
        self._net = net
        self._most_pixels = 0 if frugal else MOST_PIXELS
        self._free = 1 if frugal else IN_FLIGHT
        self._waiting: list[_Run] = []
        self._changed = threading.Condition()

    def __call__(self, feed: Mapping[str, Any], outputs: Sequence[Any]) -> Arrays:
        shapes = {blob: x.array.shape[:2] for blob, x in feed.items() if isinstance(x, Pixels)}
        pixels = sum(map(math.prod, shapes.values())) if shapes and len(shapes) == len(feed) else math.inf
        run = _Run(feed, (*shapes.items(), *outputs))
        most = max(self._most_pixels / pixels, 1)
        while run.result is None:
            if batch := self._turn(run, most):
                self._lead(batch, outputs)
            most = 1  # If the batch failed, each tries alone, and only the one at fault gets the error.
        return run.result

    def _turn(self, run: _Run, most: float) -> list[_Run]:
        """Wait for the device and give the batch that `run` leads, or wait for the batch that took it along."""
        with self._changed:
            run.is_over = False
            self._waiting.append(run)
            self._changed.wait_for(lambda: run.is_over or (self._free and self._waiting[:1] == [run]))
            if run.is_over:
                return []
            alike = [other for other in self._waiting if other.kind == run.kind]
            batch = alike[: next(size for size in BATCHES if size <= min(len(alike), most))]
            self._waiting = [other for other in self._waiting if other not in batch]
            self._free -= 1
            self._changed.notify_all()
            return batch

    def _lead(self, batch: Sequence[_Run], outputs: Sequence[Any]) -> None:
        try:
            for run, result in zip(batch, self._net.run_batch([x.feed for x in batch], outputs), strict=True):
                run.result = result
        except Error:
            if len(batch) == 1:
                raise
        finally:
            with self._changed:
                for run in batch:
                    run.is_over = True
                self._free += 1
                self._changed.notify_all()
