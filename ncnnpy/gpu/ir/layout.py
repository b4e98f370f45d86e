"""Where a tensor's elements are: a strided view of a storage. A view of a tensor is only another layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import PrecisionError
from ncnnpy.graph import ops
from ncnnpy.graph.node import Shape

ALIGNMENT = 8
"""Pixels start at multiples of this many elements, so that fp16 channels can be loaded 16 bytes at a time."""


class Element(IntEnum):
    """The numbers are the shaders' formats."""

    FLOAT32 = 1
    FLOAT16 = 2
    BYTE = 3

    @property
    def dtype(self) -> str:
        return ("f4", "f2", "u1")[self - 1]

    @property
    def size(self) -> int:
        return (4, 2, 1)[self - 1]


def as_element(values: Array, element: Element) -> Array:
    try:
        with np.errstate(over="raise", under="ignore"):
            return values.astype(element.dtype, copy=False)
    except FloatingPointError as error:
        raise PrecisionError(f"a weight of {np.abs(values).max():.3g} is too large for fp16") from error


class Place(Enum):
    ARENA = "arena"  # device memory that is reused during a run
    WEIGHTS = "weights"
    UPLOAD = "upload"  # host memory that shaders read
    DOWNLOAD = "download"  # host memory that shaders write
    EXTERNAL = "external"  # a buffer of its own, which each run names
    CACHE = "cache"  # a session's keys or values


@dataclass(frozen=True, eq=False, slots=True)
class Storage:
    """A run of elements that is given an address once all dispatches are known."""

    place: Place
    element: Element
    count: int
    pitch: int = 1
    """The length of its innermost axis, with padding."""
    width: int = 1
    """The same without."""
    contents: ops.Constant | None = None

    @property
    def size(self) -> int:
        """In bytes, rounded up so that the next storage is aligned and a vector load at the end stays inside."""
        return round_up(self.count * self.element.size, 256)


def round_up(n: int, multiple: int) -> int:
    return n + -n % multiple


class Layout(NamedTuple):
    """Offset and strides count elements. An axis of length 1 has stride 0, so equal views have equal layouts."""

    storage: Storage
    offset: int
    shape: Shape
    strides: Shape

    @staticmethod
    def fresh(
        place: Place,
        element: Element,
        shape: Shape,
        inner: int = -1,
        padded: bool = False,
        contents: ops.Constant | None = None,
    ) -> Layout:
        """A new storage in row-major order, but with the axis `inner` innermost."""
        inner %= len(shape)
        pitch = count = round_up(shape[inner], ALIGNMENT) if padded else shape[inner]
        strides = [int(n > 1) for n in shape]
        for axis in reversed(range(len(shape))):
            if axis != inner:
                strides[axis] *= count
                count *= shape[axis]
        return Layout(Storage(place, element, count, pitch, shape[inner], contents), 0, shape, tuple(strides))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def inner(self) -> int:
        """The axis with the smallest stride."""
        moving = [(abs(stride), axis) for axis, stride in enumerate(self.strides) if stride]
        return min(moving)[1] if moving else len(self.shape) - 1

    def is_contiguous(self, axis: int) -> bool:
        return self.strides[axis] == 1 or self.shape[axis] == 1

    def has_runs(self, axis: int, length: int) -> bool:
        """Whether `axis` is contiguous, and its lines start a multiple of `length` apart."""
        axis %= len(self.shape)
        return self.is_contiguous(axis) and not any(s % length for i, s in enumerate(self.strides) if i != axis)

    def has_vectors(self, axis: int, length: int) -> bool:
        return self.offset % length == 0 and self.has_runs(axis, length)

    @property
    def ends_at_padding(self) -> bool:
        """Whether each line along the last axis is followed by the storage's padding."""
        pitch, width = self.storage.pitch, self.storage.width
        return (
            pitch > width == self.offset % pitch + self.shape[-1] and self.strides[-1] == 1 and self.has_runs(-1, pitch)
        )

    def transpose(self, axes: Sequence[int]) -> Layout:
        return Layout(
            self.storage, self.offset, tuple([self.shape[i] for i in axes]), tuple([self.strides[i] for i in axes])
        )

    def slice(self, starts: Sequence[int], steps: Sequence[int], shape: Shape) -> Layout:
        offset = self.offset + sum(start * stride for start, stride in zip(starts, self.strides, strict=True))
        strides = tuple(step * stride * (n > 1) for step, stride, n in zip(steps, self.strides, shape, strict=True))
        return Layout(self.storage, offset, shape, strides)

    def narrow(self, axis: int, start: int, length: int) -> Layout:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = length, strides[axis] * (length > 1)
        return Layout(self.storage, self.offset + start * self.strides[axis], tuple(shape), tuple(strides))

    def broadcast(self, shape: Shape) -> Layout:
        return Layout(self.storage, self.offset, shape, self.strides)

    def reshape(self, shape: Shape) -> Layout | None:
        """None if no strides can express it. Splitting axes, and adding or dropping axes of length 1, always works."""
        runs: list[list[int]] = []  # the length and the stride of each run of axes that merge
        for n, stride in zip(self.shape, self.strides, strict=True):
            if n > 1 and runs and runs[-1][1] == n * stride:
                runs[-1] = [runs[-1][0] * n, stride]
            elif n > 1:
                runs.append([n, stride])
        strides = []
        for n in reversed(shape):
            if n == 1:
                strides.append(0)
                continue
            length, stride = runs.pop()
            if length % n:
                return None
            strides.append(stride)
            if length > n:
                runs.append([length // n, stride * n])
        return Layout(self.storage, self.offset, shape, tuple(strides[::-1]))

    def split(self, shape: Shape) -> Layout:
        """A reshape that is known to work."""
        layout = self.reshape(shape)
        assert layout, f"{self} cannot be seen as {shape}"
        return layout

    def may_overlap(self, other: Layout) -> bool:
        """For two views of one storage. False if their elements lie apart, or their channels do."""
        pitch = self.storage.pitch
        (low, high), (other_low, other_high) = self._span(self.offset), other._span(other.offset)
        if high < other_low or other_high < low:
            return False
        (low, high), (other_low, other_high) = (
            self._span(self.offset % pitch, pitch),
            other._span(other.offset % pitch, pitch),
        )
        within_pitch = min(low, other_low) >= 0 and max(high, other_high) < pitch
        return not (within_pitch and (high < other_low or other_high < low))

    def _span(self, start: int, ignored: int = 0) -> tuple[int, int]:
        """The first and last position reached from `start`, without the strides that are multiples of `ignored`."""
        moves = [(n - 1) * s for n, s in zip(self.shape, self.strides, strict=True) if not ignored or s % ignored]
        return start + sum(move for move in moves if move < 0), start + sum(move for move in moves if move > 0)


def cache_layout(shape: Shape, element: Element) -> Layout:
    """Of (1, heads, length, depth). Positions are outermost, so the strides are the same for any capacity."""
    _, heads, length, depth = shape
    return Layout.fresh(Place.CACHE, element, (1, length, heads, depth), padded=True).transpose((0, 2, 1, 3))


def merge_axes(layouts: Sequence[Layout], axes: Sequence[int]) -> list[list[int]]:
    """`axes` in groups that are one strided run in every layout. Axes of length 1 in all of them are left out."""
    groups: list[list[int]] = []
    for axis in axes:
        if all(x.shape[axis] == 1 for x in layouts):
            continue
        if groups and all(x.strides[groups[-1][-1]] == x.shape[axis] * x.strides[axis] for x in layouts):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    return groups


def regroup(layout: Layout, groups: Sequence[Sequence[int]]) -> Layout:
    """One axis for each group of `merge_axes`. An empty group is an axis of length 1."""
    shape = tuple([math.prod([layout.shape[axis] for axis in group]) for group in groups])
    return Layout(layout.storage, layout.offset, shape, tuple([layout.strides[g[-1]] if g else 0 for g in groups]))
