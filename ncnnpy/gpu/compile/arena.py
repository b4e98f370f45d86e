"""Placing storages in pages, each page one buffer no larger than a binding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ncnnpy.gpu.ir.layout import Storage
from ncnnpy.vk.api import OutOfMemoryError


class Address(NamedTuple):
    page: int
    start: int


Placed = tuple[dict[Storage, Address], tuple[int, ...]]
"""The addresses, and the size of each page."""


def place_in_arena(lifetimes: Mapping[Storage, range], limit: int) -> Placed:
    """Storages share bytes only if no level uses both, so reuse never needs a barrier of its own.

    The largest goes first, each into the lowest gap that is free for its whole life.
    """
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by level, in one address space cut at each limit
    starts = {}
    for storage in sorted(lifetimes, key=lambda x: -x.size):
        start, size = 0, _checked_size(storage, limit)
        for low, high in sorted({span for level in lifetimes[storage] for span in taken[level]}):
            if start + size <= low:
                break
            start = _within_a_page(max(start, high), size, limit)
        starts[storage] = start
        for level in lifetimes[storage]:
            taken[level].append((start, start + size))
    return _paged(starts, limit)


def place_apart(storages: Iterable[Storage], limit: int) -> Placed:
    starts, end = {}, 0
    for storage in storages:
        starts[storage] = _within_a_page(end, _checked_size(storage, limit), limit)
        end = starts[storage] + storage.size
    return _paged(starts, limit)


def place_alone(storages: Sequence[Storage], limit: int) -> Placed:
    """A page for each, in order."""
    return {x: Address(page, 0) for page, x in enumerate(storages)}, tuple(_checked_size(x, limit) for x in storages)


def _checked_size(storage: Storage, limit: int) -> int:
    if storage.size > limit:
        raise OutOfMemoryError(
            f"a tensor of {storage.size / 2**20:,.0f} MiB is larger than the {limit / 2**20:,.0f} MiB that this device "
            "can bind at once; use a smaller input or batch"
        )
    return storage.size


def _within_a_page(start: int, size: int, limit: int) -> int:
    return start if start % limit + size <= limit else start + -start % limit


def _paged(starts: Mapping[Storage, int], limit: int) -> Placed:
    addresses = {storage: Address(*divmod(start, limit)) for storage, start in starts.items()}
    pages: dict[int, int] = defaultdict(int)
    for storage, (page, start) in addresses.items():
        pages[page] = max(pages[page], start + storage.size)
    return addresses, tuple(pages[page] for page in range(len(pages)))
