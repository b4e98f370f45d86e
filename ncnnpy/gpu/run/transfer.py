"""Copying the caller's arrays into mapped memory. One thread cannot keep up with the bus, so several share it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue

from ncnnpy.arrays import Array

_BYTES_PER_THREAD = 1000 << 10
"""Below this, waking a thread and passing the GIL around costs more than the thread saves."""
_THREADS = min((os.cpu_count() or 1) - 1, 8)

Copy = tuple[Array, Array]
"""A target, and a source of any real dtype and strides."""

_shares: SimpleQueue[tuple[Sequence[Copy], list[Exception | None]]] = SimpleQueue()
_helpers: list[threading.Thread] = []
_last_caller = threading.get_ident()


def copy_all(copies: Sequence[Copy]) -> None:
    """Threads that take turns at calling this overlap their copies already, and helpers would only slow them down."""
    global _last_caller
    previous, _last_caller = _last_caller, threading.get_ident()
    threads = min(_THREADS, sum(target.nbytes for target, _ in copies) // _BYTES_PER_THREAD)
    if threads < 2 or previous != threading.get_ident():
        _copy(copies)
        return
    while len(_helpers) < threads:
        _helpers.append(helper := threading.Thread(target=_help, name="ncnnpy-copy", daemon=True))
        helper.start()
    shares = _divided(copies, threads)
    outcomes: list[Exception | None] = []
    for share in shares:
        _shares.put((share, outcomes))
    # A share would push the caller's data out of its core's cache, and blocking would give the core away. Either way,
    # the rest of a detector's call took 0.3 to 0.5 ms longer, measured on a Xeon with a 1080p frame.
    while len(outcomes) < len(shares):
        time.sleep(0)
    for error in filter(None, outcomes):
        raise error


def _divided(copies: Sequence[Copy], count: int) -> list[list[Copy]]:
    """Up to `count` shares of about the same size."""
    quota = sum(target.nbytes for target, _ in copies) // count + 1
    shares: list[list[Copy]] = [[] for _ in range(count)]
    done = 0
    for whole, given in copies:
        source: Array = given.reshape(-1 if given.flags.c_contiguous else whole.shape)
        target: Array = whole.reshape(source.shape)
        while target.size:
            rows = -(-(quota - done % quota) * len(target) // target.nbytes)
            shares[done // quota].append((target[:rows], source[:rows]))
            done += target[:rows].nbytes
            target, source = target[rows:], source[rows:]
    return [share for share in shares if share]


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
