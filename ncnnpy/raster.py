"""A picture as it lies in memory, and how it is to appear in a model's input. A device reads both at run time."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array

Matrix = tuple[tuple[float, ...], ...]
"""A row for each channel that is made: a factor for each of three stored channels, then a constant."""

_RGB: Matrix = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0))
_DEEP_RGB: Matrix = tuple(tuple(x / 257 for x in row) for row in _RGB)


class Raster(NamedTuple):
    planes: tuple[Array, ...]
    """(h, w, c) views with any strides, all uint8 or all uint16. Together they have three channels, or one that counts
    as three equal ones. A plane that is smaller than the first is subsampled by a power of two, as video's chroma is.
    """
    matrix: Matrix
    """From the stored samples to RGB on a scale of 0 to 255."""

    @staticmethod
    def of(pixels: Array) -> Raster:
        """Of (h, w, c) RGB or gray."""
        return Raster((pixels,), _RGB if pixels.itemsize == 1 else _DEEP_RGB)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.planes[0].shape[1], self.planes[0].shape[0]

    def steps(self, plane: Array) -> tuple[int, int]:
        """How many pixels across and down share one sample of `plane`."""
        width, height = self.size
        return 1 << ((width - 1) // plane.shape[1]).bit_length(), 1 << ((height - 1) // plane.shape[0]).bit_length()

    def mixed(self, factors: Matrix) -> Raster:
        """With other channels in place of red, green and blue: `factors` has three for each."""
        return Raster(self.planes, _product(factors, self.matrix))


@lru_cache(maxsize=64)
def _product(left: Matrix, right: Matrix) -> Matrix:
    return tuple(map(tuple, np.matmul(left, right).tolist()))


@lru_cache(maxsize=64)
def inverse(matrix: Matrix) -> Matrix:
    """From RGB back to the stored samples."""
    return tuple(map(tuple, np.linalg.inv([*matrix, (0, 0, 0, 1)])[:3].tolist()))


class Viewport(NamedTuple):
    """A picture is resized to `inner`, and its first pixel put at `corner` of an input of `size`. Pairs are (x, y)."""

    size: tuple[int, int]
    inner: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
    """Negative where the picture is cropped."""
    antialias: bool = False
    """Whether the bilinear filter widens as it shrinks, like Pillow's. OpenCV's and ncnn's keep to four pixels."""
    fill: int | None = None
    """The level around the picture. Without one, its edges repeat."""
    taps: Array | None = None
    """With these, it is resized in ncnn's fixed point, and its colours are converted last and rounded down. They are
    four int32 for each column of `inner`, then for each row: its two neighbours, and their weights in 2048ths.
    """


class Shot(NamedTuple):
    """What `ops.Sample` reads, for one sample of a batch."""

    raster: Raster
    viewport: Viewport
