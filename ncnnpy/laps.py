"""Marks at the end of each stage of a run, so that the profiler times the real code. Otherwise they do nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextvars import ContextVar

_marks: ContextVar[list[tuple[str, float]] | None] = ContextVar("marks", default=None)


def lap(stage: str) -> None:
    """Credit the time since the last mark to `stage`."""
    if (marks := _marks.get()) is not None:
        marks.append((stage, time.perf_counter()))


def timed_laps(action: Callable[[], object]) -> dict[str, float]:
    """The seconds of each stage that `action` goes through, in order. What follows the last mark is "finish"."""
    marks: list[tuple[str, float]] = []
    token = _marks.set(marks)
    last = time.perf_counter()
    try:
        action()
        lap("finish")
    finally:
        _marks.reset(token)
    seconds: dict[str, float] = {}
    for stage, now in marks:
        seconds[stage], last = seconds.get(stage, 0.0) + now - last, now
    return seconds
