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

    @property
    def is_even(self) -> bool:
        """Whether each tile's output, and the part of it that is kept, begins and ends at even pixels of the result."""
        sides = [side - 2 * self.geometry.border for side in self.window]
        return all(x * self.geometry.scale % 2 == 0 for x in itertools.chain(sides, *self.columns, *self.rows))


TileRun = Callable[[Tiling, int, int], list[Array]]
"""Makes the (h, w, c) planes of the tile whose window has this left and top. Later planes may be subsampled."""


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


def run_tiled(size: Size, tiling: Tiling, run: TileRun, progress: Progress | None) -> list[Array]:
    """The planes that `run` makes of a picture of `size`, tile by tile."""
    scale, border = tiling.geometry.scale, tiling.geometry.border

    def scaled(first: int, end: int, origin: int, step: int) -> slice:
        return slice(*((round(x * scale) - round(origin * scale)) // step for x in (first, end)))

    def pieces(row: Span, column: Span) -> list[tuple[Array, int]]:
        planes = run(tiling, column.start - border, row.start - border)
        steps = [len(planes[0]) // len(plane) for plane in planes]
        return [
            (plane[scaled(row.first, row.end, row.start, n), scaled(column.first, column.end, column.start, n)], n)
            for plane, n in zip(planes, steps, strict=True)
        ]

    if len(tiling) == 1:
        return [part for part, _ in pieces(tiling.rows[0], tiling.columns[0])]
    result: list[Array] = []
    for done, (row, column) in enumerate(itertools.product(tiling.rows, tiling.columns), 1):
        for index, (part, n) in enumerate(pieces(row, column)):
            if done == 1:
                result.append(np.empty((*(round(side * scale) // n for side in size[::-1]), part.shape[2]), part.dtype))
            result[index][scaled(row.first, row.end, 0, n), scaled(column.first, column.end, 0, n)] = part
        del part  # It is lent by the device, which would need other memory for the next tile.
        if progress:
            progress(done, len(tiling))
    return result
