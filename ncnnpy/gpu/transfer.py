"""Copying between the caller's arrays and mapped memory. One thread cannot keep up with the bus, so several share it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from ncnnpy.arrays import Array

_BYTES_PER_THREAD = 1 << 20
_THREADS = min(os.cpu_count() or 1, 8)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "ncnnpy-copy")


def fill(target: Array, samples: Sequence[Array]) -> None:
    """Copy each sample, of any real dtype and strides, to its place along the first axis of `target`."""
    threads = min(_THREADS, target.nbytes // _BYTES_PER_THREAD)
    pairs = list(zip(target, samples, strict=True))
    if threads < 2:
        _copy(pairs)
        return
    if len(pairs) < threads:
        flat = [(a.reshape(-1), b.reshape(-1)) for a, b in pairs]
        pairs = [
            pair for a, b in flat for pair in zip(np.array_split(a, threads), np.array_split(b, threads), strict=True)
        ]
    others = [_pool().submit(_copy, pairs[i::threads]) for i in range(1, threads)]
    _copy(pairs[::threads])
    for future in others:
        future.result()


def _copy(pairs: Sequence[tuple[Array, Array]]) -> None:
    for target, source in pairs:
        target[...] = source
