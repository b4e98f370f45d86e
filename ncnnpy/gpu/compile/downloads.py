"""Sending large results to the host while the rest of the network is computed.

A barrier waits for all that came before it. So a detector's first head, whose result takes as long to cross the bus as
ten levels take to run, would hold up the other heads. Cut into parts, it goes along with those levels.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ncnnpy.gpu.ir.dispatch import Dispatch, ceil_div
from ncnnpy.gpu.ir.layout import Place, round_up
from ncnnpy.gpu.kernels.emitter import map_dispatch

_PART_VALUES = 50_000
"""So many floats cross the bus in the time of a short level."""
_MOST_PARTS = 32
_ALIGNMENT = 32

Levels = tuple[tuple[Dispatch, ...], ...]


def spread_downloads(levels: Sequence[Sequence[Dispatch]]) -> Levels:
    """Each part goes into the level that sends least so far, among those in which its values are ready."""
    read = {x.storage for level in levels for dispatch in level for x in dispatch.reads}
    spread: list[list[Dispatch]] = [[] for _ in levels]
    sent = [0] * len(levels)
    for number in reversed(range(len(levels))):
        for dispatch in levels[number]:
            storage = dispatch.result.storage
            if dispatch.shader != "map" or storage.place is not Place.DOWNLOAD or storage in read:
                spread[number].append(dispatch)
                continue
            count = min(ceil_div(dispatch.result.size, _PART_VALUES), len(levels) - number, _MOST_PARTS)
            for part in _parts(dispatch, count) if count > 1 else [dispatch]:
                level = min(range(number, len(levels)), key=sent.__getitem__) if count > 1 else number
                spread[level].append(part)
                sent[level] += part.result.size
    return tuple(tuple(level) for level in spread if level)


def _parts(dispatch: Dispatch, count: int) -> Iterator[Dispatch]:
    """Cut along the longest axis."""
    length = max(dispatch.extent)
    axis, step = dispatch.extent.index(length), round_up(ceil_div(length, count), _ALIGNMENT)
    for start in range(0, length, step):
        result, *operands = (
            x.narrow(axis, start, min(step, length - start)) for x in (dispatch.result, *dispatch.reads)
        )
        yield map_dispatch(dispatch.epilogue, operands, result)._replace(layers=dispatch.layers)
