"""Copying the caller's arrays into mapped memory. One thread cannot keep up with the bus, so several share it."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Sequence
from queue import SimpleQueue

from ncnnpy.arrays import Array

_BYTES_PER_THREAD = 1200 << 10
"""Below this, waking a thread and passing the interpreter's lock around costs more than the thread saves."""
_THREADS = min(os.cpu_count() or 1, 8)
_CHUNK_BYTES = 512 << 10

_jobs: SimpleQueue[_Job] = SimpleQueue()
_helpers: list[threading.Thread] = []


class _Job:
    """Chunks that any thread may take. The caller starts at once, and the helpers join in as they wake."""

    def __init__(self, chunks: list[tuple[Array, Array]]) -> None:
        self._chunks = chunks
        self.outcomes: list[Exception | None] = []
        """One for each chunk that is over with."""

    def work(self) -> None:
        while True:
            try:
                target, source = self._chunks.pop()
            except IndexError:
                return
            try:
                target[...] = source
                self.outcomes.append(None)
            except Exception as error:  # noqa: BLE001 (`copy_all` raises it in the caller's thread)
                self.outcomes.append(error)


def copy_all(copies: Sequence[tuple[Array, Array]]) -> None:
    """Copy to each target from its source, which may have any real dtype and strides."""
    threads = min(_THREADS, sum(target.nbytes for target, _ in copies) // _BYTES_PER_THREAD)
    if threads < 2:
        for target, source in copies:
            target[...] = source
        return
    chunks = [chunk for target, source in copies for chunk in _chunks(target, source)]
    count, job = len(chunks), _Job(chunks)
    while len(_helpers) < threads - 1:
        _helpers.append(helper := threading.Thread(target=_help, name="ncnnpy-copy", daemon=True))
        helper.start()
    for _ in range(threads - 1):
        _jobs.put(job)
    job.work()
    # The last chunks are microseconds from done, much less than it takes to sleep and wake.
    while len(job.outcomes) < count:
        _yield()
    for error in filter(None, job.outcomes):
        raise error


def _chunks(target: Array, source: Array) -> list[tuple[Array, Array]]:
    source = source.reshape(target.shape)
    if source.flags.c_contiguous:
        target, source = target.reshape(-1), source.reshape(-1)
    step = max(1, _CHUNK_BYTES * len(target) // target.nbytes)
    return [(target[i : i + step], source[i : i + step]) for i in range(0, len(target), step)]


def _help() -> None:
    while True:
        _jobs.get().work()


_SCRATCH = bytearray(4096)


def _yield() -> None:
    """Let go of the interpreter's lock for a moment, as hashing a few kilobytes does."""
    hashlib.sha256(_SCRATCH)
