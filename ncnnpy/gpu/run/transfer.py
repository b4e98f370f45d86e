"""Copying the caller's arrays into mapped memory. One thread cannot keep up with the bus, so several share it."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from queue import SimpleQueue

from ncnnpy.arrays import Array

_BYTES_PER_THREAD = 1000 << 10
"""Below this, waking a thread and passing the GIL around costs more than the thread saves."""
_HEAD_START_BYTES = 300 << 10
"""What the caller copies while a helper wakes up."""
_THREADS = min((os.cpu_count() or 1) - 1, 8)

Copy = tuple[Array, Array]
"""A target, and a source of any real dtype and strides."""

# Both let go of the GIL. On Linux, a sleep of 0 takes 55 microseconds.
_yield: Callable[[], object] = ctypes.CDLL(None).sched_yield if os.name == "posix" else partial(time.sleep, 0)

_shares: SimpleQueue[tuple[Sequence[Copy], list[Exception | None]]] = SimpleQueue()
_helpers: list[threading.Thread] = []
_last_caller = threading.get_ident()


def copy_all(copies: Sequence[Copy], takes_part: bool = True) -> None:
    """Threads that take turns at calling this overlap their copies already, and helpers would only slow them down.

    A caller that has much to do after the run should not take part, since its share pushes its data out of its core's
    cache. With a 1080p frame on a Xeon, the rest of a detector's call took 0.3 to 0.5 ms longer.
    """
    global _last_caller
    previous, _last_caller = _last_caller, threading.get_ident()
    size = sum([target.nbytes for target, _ in copies])
    helpers = min(_THREADS, size // _BYTES_PER_THREAD)
    if helpers < 2 or previous != threading.get_ident():
        _copy(copies)
        return
    while len(_helpers) < helpers:
        _helpers.append(helper := threading.Thread(target=_help, name="ncnnpy-copy", daemon=True))
        helper.start()
    shares = _divided(copies, (size - _HEAD_START_BYTES * takes_part) // (helpers + takes_part) + 1)
    outcomes: list[Exception | None] = []
    given = 0
    for share in islice(shares, helpers):
        _shares.put((share, outcomes))
        given += 1
    try:
        for share in shares:
            _copy(share)
    finally:
        while len(outcomes) < given:  # Blocking would give the core away, and its cache with it.
            _yield()
    for error in filter(None, outcomes):
        raise error


def _divided(copies: Sequence[Copy], quota: int) -> Iterator[list[Copy]]:
    """Shares of at least `quota` bytes, and then what is left."""
    share: list[Copy] = []
    room = quota
    for whole, given in copies:
        is_flat = given.flags.c_contiguous and whole.flags.c_contiguous
        source: Array = given.reshape(-1 if is_flat else whole.shape)
        target: Array = whole.reshape(source.shape)
        while target.size:
            rows = -(-room * len(target) // target.nbytes)
            share.append((target[:rows], source[:rows]))
            room -= share[-1][0].nbytes
            target, source = target[rows:], source[rows:]
            if room <= 0:
                yield share
                share, room = [], quota
    if share:
        yield share


def _copy(copies: Sequence[Copy]) -> None:
    for target, source in copies:
        target[...] = source


def _help() -> None:
    while True:
        _do(*_shares.get())


def _do(share: Sequence[Copy], outcomes: list[Exception | None]) -> None:
    try:
        _copy(share)
        outcomes.append(None)
    except Exception as error:  # noqa: BLE001 (`copy_all` raises it in the caller's thread)
        outcomes.append(error)
