"""Layers that cut a region out of a blob, or write one into it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import HostLayer, Layer, builtin
from ncnnpy.layers.common import expression
from ncnnpy.layers.common.axes import NAMES, UNSET, axis_of, lengths
from ncnnpy.layers.params import Int, Ints, Text


def _region(shape: Shape, offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    """The slices of a box, once it is seen to lie inside `shape`."""
    boxes = list(zip(offsets, sizes, shape, strict=True))
    if not all(0 <= offset < offset + size <= length for offset, size, length in boxes):
        raise ShapeError(f"{shape} has no region of {tuple(sizes)} at {tuple(offsets)}")
    return tuple(slice(offset, offset + size) for offset, size, _ in boxes)


def _by_axis(x: Tensor, axes: Sequence[int], positions: Sequence[int]) -> list[int]:
    """A position on each axis of `x`, from those on `axes`, by default the first ones. The others are 0."""
    if len(positions) < len(axes):
        raise ShapeError(f"the positions {tuple(positions)} are too few for the axes {tuple(axes)}")
    given = {axis_of(x, axis): at for axis, at in zip(axes or range(x.rank), positions, strict=False) if at != UNSET}
    return [given.get(axis, 0) for axis in range(x.rank)]


def _starts(x: Tensor, axes: Sequence[int], starts: Sequence[int]) -> list[int]:
    return [max(at + n, 0) if at < 0 else at for at, n in zip(_by_axis(x, axes, starts), x.shape, strict=True)]


class _AtOffset(Layer):
    """The corner of a region is given for each axis by name, or as lists of starts and their axes."""

    woffset = Int(0)
    hoffset = Int(1)
    doffset = Int(13)
    coffset = Int(2)
    starts = Ints(9)
    axes = Ints(11)

    def _each(self, pattern: str, rank: int) -> list[int]:
        """The parameters whose names are `pattern` with the name of each axis filled in."""
        return [getattr(self, pattern.format(axis)) for axis in NAMES[rank]]


@builtin
class Crop(_AtOffset, HostLayer):
    """A region, given by margins, by starts and ends, by expressions, or by a second input's shape or values."""

    outw = Int(3)
    outh = Int(4)
    outd = Int(14)
    outc = Int(5)
    woffset2 = Int(6)
    hoffset2 = Int(7)
    doffset2 = Int(15)
    coffset2 = Int(8)
    ends = Ints(10)
    starts_expr = Text(19)
    ends_expr = Text(20)
    axes_expr = Text(21)

    @property
    def _expressions(self) -> tuple[str, ...]:
        return (self.starts_expr, self.ends_expr, self.axes_expr) if self.starts_expr and self.ends_expr else ()

    @property
    def _by_reference(self) -> bool:
        """Where nothing else says how large the region is, the second input does."""
        extents = self._each("out{}", 4) + self._each("{}offset2", 4)
        return not (any(extents) or (self.starts and self.ends) or self._expressions)

    @property
    def on_host(self) -> bool:
        return self._by_reference and self.woffset == UNSET

    def check(self) -> None:
        for text in filter(None, self._expressions):
            expression.check_in(self, text)
        if self._by_reference and len(self.bottoms) < 2:
            raise self.error("it gives no size, and has no second input blob to take one from")

    def lower(self, x: Tensor, *references: Tensor) -> Tensor:
        if self._expressions:
            lists = [expression.evaluate_on(text, [x, *references]) if text else [] for text in self._expressions]
            return self._between(x, *lists)
        if self.starts and self.ends:
            return self._between(x, self.starts, self.ends, self.axes)
        offsets = self._each("{}offset", x.rank)
        sizes = self._like(x, references[0]) if self._by_reference else self._within_margins(x, offsets)
        return x[_region(x.shape, offsets, sizes)]

    def compute(self, x: Array, *references: Array) -> Array:
        """The second input lists the offsets and then the sizes, each as w, h, c, or as w, h, d, c."""
        count = max(x.ndim, 3)
        numbers = references[0].ravel()[: 2 * count]
        if len(numbers) < count + x.ndim or not np.isfinite(numbers).all():
            raise ShapeError(f"its second input must list {count} offsets and then the sizes")
        offsets, sizes = ([int(n) for n in numbers[at : at + x.ndim][::-1]] for at in (0, count))
        return x[_region(x.shape, offsets, sizes)]

    @staticmethod
    def _between(x: Tensor, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int]) -> Tensor:
        offsets = _starts(x, axes, starts)
        # An end of 0 counts from the back too.
        stops = [min(at, n) if at > 0 else at + n for at, n in zip(_by_axis(x, axes, ends), x.shape, strict=True)]
        return x[_region(x.shape, offsets, [stop - at for at, stop in zip(offsets, stops, strict=True)])]

    @staticmethod
    def _like(x: Tensor, reference: Tensor) -> list[int]:
        sizes = lengths(reference.shape)
        if reference.rank != x.rank:
            sizes["c"] = x.shape[0]
        return [sizes[axis] for axis in NAMES[x.rank]]

    def _within_margins(self, x: Tensor, offsets: Sequence[int]) -> list[int]:
        margins = zip(x.shape, offsets, self._each("{}offset2", x.rank), strict=True)
        room = [length - before - after for length, before, after in margins]
        return [n if most == UNSET else min(n, most) for n, most in zip(room, self._each("out{}", x.rank), strict=True)]


def _overwritten(x: Tensor, patch: Tensor, offsets: Sequence[int]) -> Tensor:
    """The patch grows to the full length of one axis after another, innermost first."""
    region = _region(x.shape, offsets, patch.shape)
    for axis in reversed(range(x.rank)):
        around, part = x[region[:axis]], region[axis]
        before = [around.slice(axis, 0, part.start)] if part.start else []
        after = [around.slice(axis, part.stop)] if part.stop < x.shape[axis] else []
        patch = concat([*before, patch, *after], axis)
    return patch


@builtin
class CopyTo(_AtOffset):
    """The first input, with the second written over a region of it."""

    def lower(self, x: Tensor, patch: Tensor) -> Tensor:
        if patch.shape == x.shape:
            return patch
        patch = patch.reshape(*(lengths(patch.shape)[axis] for axis in NAMES[x.rank]))
        offsets = _starts(x, self.axes, self.starts) if self.starts else self._each("{}offset", x.rank)
        room = x.shape[-1] - offsets[-1]
        if x.rank > 1 and 0 < room < patch.shape[-1] <= x.shape[-1]:
            # In ncnn, rows that run past the right edge go on at the start of the next row.
            x = _overwritten(x, patch.slice(-1, room), [*offsets[:-2], offsets[-2] + 1, 0])
            patch = patch.slice(-1, 0, room)
        return _overwritten(x, patch, offsets)


@builtin
class Diag(Layer):
    """A diagonal of a matrix as a vector, or a vector as the diagonal of a matrix of zeros."""

    diagonal = Int(0)

    def lower(self, x: Tensor) -> Tensor:
        """In a flattened matrix, the values of a diagonal are one row and one value apart."""
        row, column = max(-self.diagonal, 0), max(self.diagonal, 0)
        if len(x.expect(1, 2)) == 1:
            square = x.reshape(-1, 1).pad([(0, x.size)]).reshape(-1)[: x.size**2].reshape(x.size, x.size)
            return square.pad([(row, column), (column, row)])
        h, w = x.shape
        count = min(h - row, w - column)
        if count < 1:
            raise ShapeError(f"{x.shape} has no diagonal {self.diagonal}")
        return x.reshape(-1)[row * w + column :: w + 1][:count]
