"""Running a stream with several items in flight, so that copying in, computing and copying out overlap."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ncnnpy.arrays import DeviceArray
from ncnnpy.errors import InputError
from ncnnpy.runtime.feeds import Pixels, examine

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_FLIGHT = 3
"""One run for each stage. Each has its own tensors on the device, so more would only cost memory."""


def map_feeds(run: Callable[[Any], Result], feeds: Iterable[Any]) -> Iterator[Result]:
    if isinstance(feeds, Mapping) or not isinstance(feeds, Iterable):
        raise InputError("the feeds must be a list or an iterator, with one mapping of blob names to arrays a run")
    return in_flight(run, map(_snapshot, feeds), IN_FLIGHT)


def in_flight(run: Callable[[Item], Result], items: Iterator[Item], count: int) -> Iterator[Result]:
    """`map(run, items)` in `count` threads. An error comes after the results of the items before it."""
    with ThreadPoolExecutor(count, "ncnnpy-map") as pool:
        window: deque[Future[Result]] = deque()
        for future in _started(pool, run, items):
            window.append(future)
            if len(window) == count:
                yield window.popleft().result()
        while window:
            yield window.popleft().result()


def _started(
    pool: ThreadPoolExecutor, run: Callable[[Item], Result], items: Iterator[Item]
) -> Iterator[Future[Result]]:
    try:
        for item in items:
            yield pool.submit(run, item)
    except Exception as error:  # noqa: BLE001 (it is raised in its turn)
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed


def _snapshot(feed: Any) -> Any:
    """A copy of the feed, since a producer may fill the same array again while the run is still to read it."""
    if not isinstance(feed, Mapping):
        return feed  # The run says what is wrong with it.
    copies: dict[Any, Any] = {}
    for name, value in feed.items():
        if isinstance(value, DeviceArray):
            copies[name] = value
            continue
        array = np.array(examine(str(name), value)[1])
        copies[name] = replace(value, array=array) if isinstance(value, Pixels) else array
    return copies
