"""Outputs that come level by level. Converters order their axes in several ways, and this hides which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.detection.heads.head import distinct_strides, grid_shape
from ncnnpy.tasks.detection.heads.screen import Blobs
from ncnnpy.tasks.model_runner import OutputLayout


class Order(Enum):
    PLANES = auto()  # (k, h, w)
    CELLS = auto()  # (h, w, k), (h w, k), or (2 h w, k / 2) with a row for each of two anchors
    ANCHORS = auto()  # (3, h, w, k / 3) or (3, h w, k / 3)


class Part(NamedTuple):
    """One output, which has `width` values for each cell of a grid."""

    blob: str
    stride: int
    width: int
    order: Order

    def rows(self, blobs: Blobs) -> Tensor:
        x = blobs[self.blob]
        if self.order is Order.PLANES:
            return x.reshape(self.width, -1).transpose(1, 0)
        if self.order is Order.ANCHORS:
            x = x.reshape(x.shape[0], -1, x.shape[-1]).transpose(1, 0, 2)
        return x.reshape(-1, self.width)


@dataclass(frozen=True)
class Levels:
    """Every level has the same kinds of output. They are listed by width, and then as the model has them."""

    strides: tuple[int, ...]  # The finest first.
    widths: tuple[int, ...]
    endings: tuple[frozenset[str], ...]  # The last layers that each kind has on every level.
    parts: tuple[tuple[Part, ...], ...]  # Of each kind, one for each level.

    def rows(self, blobs: Blobs, kind: int) -> Tensor:
        """A row for each cell, level after level."""
        return concat([part.rows(blobs) for part in self.parts[kind]], 0)

    def table(self, blobs: Blobs, kinds: Iterable[int] | None = None, anchors: int = 1) -> Tensor:
        """Those of several kinds side by side, with a row for each anchor of each cell."""
        chosen = range(len(self.widths)) if kinds is None else kinds
        return concat([self.rows(blobs, kind).reshape(-1, self.widths[kind] // anchors) for kind in chosen], 1)


def levels_of(layout: OutputLayout, size: Size) -> Levels | None:
    """None unless every output is on a grid, and all grids have outputs of the same widths."""
    readings = [list(_readings(blob, shape, size)) for blob, shape in layout.shapes.items()]
    if not readings or not all(readings):
        return None
    # A shape such as (80, 80, 80) can be read in two ways. The same output on the other levels says which.
    votes = Counter((part.width, part.order) for parts in readings for part in parts)
    parts = [max(parts, key=lambda part: votes[part.width, part.order]) for parts in readings]
    strides = sorted({part.stride for part in parts})
    levels = [sorted((x for x in parts if x.stride == stride), key=lambda x: x.width) for stride in strides]
    widths = {tuple(part.width for part in level) for level in levels}
    if len(widths) != 1:
        return None
    kinds = tuple(zip(*levels, strict=True))
    return Levels(tuple(strides), widths.pop(), tuple(_endings(layout, kind) for kind in kinds), kinds)


def _endings(layout: OutputLayout, parts: Sequence[Part]) -> frozenset[str]:
    return frozenset.intersection(*(layout.endings[part.blob] for part in parts))


def _readings(blob: str, shape: Shape, size: Size) -> Iterator[Part]:
    for stride in distinct_strides(size):
        grid = grid_shape(size, stride)
        count = grid[0] * grid[1]
        if shape[1:] == grid:
            yield Part(blob, stride, shape[0], Order.PLANES)
        if shape[:-1] in (grid, (count,)):
            yield Part(blob, stride, shape[-1], Order.CELLS)
        if shape[:-1] == (2 * count,):
            yield Part(blob, stride, 2 * shape[-1], Order.CELLS)
        if shape[:-1] in ((3, *grid), (3, count)):
            yield Part(blob, stride, 3 * shape[-1], Order.ANCHORS)
