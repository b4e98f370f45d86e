"""Cutting a picture into overlapping tiles of one size, so that one plan serves them all.

A network that loses a border gets it back from repeated edge pixels. Tiles never hang over the edges beyond that: the
last one moves inwards. So each edge of the picture is an edge of a tile, and the network pads there as it would pad
the whole.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.image.geometry import Geometry
from ncnnpy.tasks.model_runner import Progress

# Deep networks reach hundreds of pixels in theory, and next to nothing comes from that far.
MAX_OVERLAP = 32


class Span(NamedTuple):
    """A tile along one axis. Its output begins at `start` of the picture, and is kept from `first` to `end`."""

    start: int
    first: int
    end: int


@dataclass(frozen=True)
class Tiling:
    geometry: Geometry
    window: Size
    """The model's input."""
    columns: tuple[Span, ...]
    rows: tuple[Span, ...]

    def __len__(self) -> int:
        return len(self.columns) * len(self.rows)


def overlap(geometry: Geometry) -> int:
    """What is cut from each inner side of a tile's output."""
    return min(max(geometry.reach - geometry.border, 0), MAX_OVERLAP)


def tiling_for(geometry: Geometry, size: Size, tile: int | None, least: int = 1) -> Tiling:
    """Tiles that each add up to `tile` pixels a side, or one for the whole. No window is smaller than `least`."""
    fixed = geometry.fixed or (None, None)
    (width, columns), (height, rows) = (_cut(geometry, size[i], tile, least, fixed[i]) for i in (0, 1))
    return Tiling(geometry, Size(width, height), columns, rows)


def _cut(
    geometry: Geometry, length: int, tile: int | None, least: int, fixed: int | None
) -> tuple[int, tuple[Span, ...]]:
    lost, multiple = 2 * geometry.border, geometry.multiple
    margin = overlap(geometry)
    whole = geometry.side_for(max(length + lost, fixed or least))
    inner = max(length - 2 * margin, 1)
    pieces = -(-inner // tile) if tile else 1
    even_step = -(-inner // (pieces * multiple)) * multiple
    window = fixed or min(whole, geometry.side_for(max(even_step + 2 * margin + lost, least)))
    if window == whole or (pieces == 1 and not fixed):
        return whole, (Span(0, 0, length),)
    step = (window - lost - 2 * margin) // multiple * multiple
    starts = [*range(0, whole - window, step), whole - window]
    seams = [0, *(min(start + margin, length) for start in starts[1:]), length]
    return window, tuple(Span(x, *ends) for x, ends in zip(starts, itertools.pairwise(seams), strict=True))


def run_tiled(pixels: Array, tiling: Tiling, run: Callable[[Array], Array], progress: Progress | None) -> Array:
    """The (h, w, c) picture that `run` makes of `pixels`, tile by tile."""

    def scaled(first: int, end: int, origin: int = 0) -> slice:
        scale = tiling.geometry.scale
        return slice(round(first * scale) - round(origin * scale), round(end * scale) - round(origin * scale))

    def piece(row: Span, column: Span) -> Array:
        border = tiling.geometry.border
        made = run(_window(pixels, row.start - border, column.start - border, tiling.window))
        return made[scaled(row.first, row.end, row.start), scaled(column.first, column.end, column.start)]

    if len(tiling) == 1:
        return piece(tiling.rows[0], tiling.columns[0])
    result = None
    for done, (row, column) in enumerate(itertools.product(tiling.rows, tiling.columns), 1):
        part = piece(row, column)
        if result is None:
            result = np.empty((*(scaled(0, side).stop for side in pixels.shape[:2]), part.shape[2]), part.dtype)
        result[scaled(row.first, row.end), scaled(column.first, column.end)] = part
        del part  # It is lent by the device, which would need other memory for the next tile.
        if progress:
            progress(done, len(tiling))
    assert result is not None
    return result


def _window(pixels: Array, top: int, left: int, size: Size) -> Array:
    """A part of the picture, whose edges repeat for ever."""
    inside = pixels[max(top, 0) : top + size.height, max(left, 0) : left + size.width]
    above, before = max(-top, 0), max(-left, 0)
    below, after = size.height - above - inside.shape[0], size.width - before - inside.shape[1]
    if not (above or before or below or after):
        return inside
    return np.pad(inside, [(above, below), (before, after), (0, 0)], "edge")
