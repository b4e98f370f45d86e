"""Pooling one region of a picture into a fixed grid of bins.

The region is data, so no bin's extent is known when the graph is built. Instead each bin gets a weight, or an index,
for every row and every column of the picture, from element-wise functions of the region.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import check_size
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Operand, Tensor, where
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Float, Int

ORIGINAL, DETECTRON2 = 0, 1


def _count_to(length: int) -> Tensor:
    return Tensor.of(np.arange(length)).wide()


def _round(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    return x.apply(Fn.SIGN).apply(Fn.MUL_ADD, 0.5, x).apply(Fn.TRUNC)


def _divide(a: Tensor, b: Operand) -> Tensor:
    """`a / b` for a small whole `b`, correctly rounded even where division is not: the last bit can move a bin's edge.

    A quotient cut to 8 bits leaves an exact remainder, and the error of dividing that is too small to show in the sum.
    """
    rough = (a / b).apply(Fn.TO_BF16)
    return rough + (a - rough * b) / b


class Axis(NamedTuple):
    """The rows or the columns of a picture, and where the region starts and ends in them."""

    length: int
    bins: int
    first: Tensor
    last: Tensor

    def edges(self, bin_size: Tensor) -> Tensor:
        """How far the (bins + 1, 1) edges are from the region's start.

        Element-wise work does not fuse across the reshape, so the products are rounded, as ncnn's are, before any sum.
        """
        return (_count_to(self.bins + 1) * bin_size).reshape(-1, 1)


class RegionLayer(Layer):
    """The base of layers that take a picture and a region: left, top, right and bottom, before `spatial_scale`."""

    pooled_width = Int(0, least=1)
    pooled_height = Int(1, least=1)
    spatial_scale = Float(2, 1.0)

    def check(self) -> None:
        if not 0 < self.spatial_scale < math.inf:
            raise self.error(f"spatial_scale must be positive, not {self.spatial_scale}")

    def corners(self, x: Tensor, region: Tensor) -> Tensor:
        """The region's four numbers. As in ncnn, of several regions only the first counts."""
        channels = x.expect(3)[0]
        if region.size % 4:
            raise ShapeError(f"a region is 4 numbers, not {region.size}")
        check_size(channels, self.pooled_height, self.pooled_width)
        return region.wide().reshape(-1)[:4]

    def axes(self, x: Tensor, corners: Tensor) -> tuple[Axis, Axis]:
        _, h, w = x.shape
        left, top, right, bottom = (corners[i : i + 1] for i in range(4))
        return Axis(h, self.pooled_height, top, bottom), Axis(w, self.pooled_width, left, right)


@builtin
class ROIPooling(RegionLayer):
    """The largest value in each bin of a region."""

    def lower(self, x: Tensor, region: Tensor) -> Tensor:
        rows, columns = self.axes(x, _round(self.corners(x, region) * self.spatial_scale))
        x, filled_rows = self._largest(x, rows, 1)
        x, filled_columns = self._largest(x, columns, 2)
        return where(filled_rows * filled_columns.reshape(-1), x, 0)

    @staticmethod
    def _largest(x: Tensor, axis: Axis, position: int) -> tuple[Tensor, Tensor]:
        """`x` pooled along one axis, and whether each bin has a pixel."""
        check_size(axis.bins, *x.shape)
        edges = axis.edges(_divide((axis.last - axis.first + 1).apply(Fn.MAX, 1), axis.bins))
        start = (edges[:-1].apply(Fn.FLOOR) + axis.first).apply(Fn.CLAMP, 0, axis.length)
        end = (edges[1:].apply(Fn.CEIL) + axis.first).apply(Fn.CLAMP, 0, axis.length)
        # A bin may span the whole axis. A shorter one repeats its last pixel, which leaves its maximum as it is.
        pixels = (start + _count_to(axis.length)).apply(Fn.MIN, end - 1)
        largest = x.take(pixels, position).reduce(Reducer.MAX, [position + 1])
        return largest.reshape(*x.shape[:position], axis.bins, *x.shape[position + 1 :]), start < end


@builtin
class PSROIPooling(RegionLayer):
    """The mean of each bin of a region, where every bin reads channels of its own."""

    pooled_width = Int(0, 7, least=1)
    pooled_height = Int(1, 7, least=1)
    spatial_scale = Float(2, 0.0625)
    output_dim = Int(3, least=1)

    def lower(self, x: Tensor, region: Tensor) -> Tensor:
        bins = self.pooled_height * self.pooled_width
        if x.expect(3)[0] != self.output_dim * bins:
            raise ShapeError(f"it takes {self.output_dim * bins} channels, not {x.shape[0]}")
        # The far corner belongs to the region, so the region ends a pixel later.
        corners = _round(self.corners(x, region) + Tensor.of([0, 0, 1, 1])) * self.spatial_scale
        rows, columns = map(self._shares, self.axes(x, corners))
        shares = rows.reshape(self.pooled_height, 1, -1, 1) * columns.reshape(self.pooled_width, 1, -1)
        means = (x.reshape(self.output_dim, bins, -1) * shares.reshape(bins, -1)).reduce(Reducer.SUM, [2])
        return means.reshape(self.output_dim, self.pooled_height, self.pooled_width)

    @staticmethod
    def _shares(axis: Axis) -> Tensor:
        """The (bins, length) weights of a mean."""
        edges = axis.edges(_divide((axis.last - axis.first).apply(Fn.MAX, 0.1), axis.bins)) + axis.first
        start = edges[:-1].apply(Fn.FLOOR).apply(Fn.CLAMP, 0, axis.length)
        end = edges[1:].apply(Fn.CEIL).apply(Fn.CLAMP, 0, axis.length)
        pixels = _count_to(axis.length)
        return where(pixels < start, 0, pixels < end) / (end - start).apply(Fn.MAX, 1)


@builtin
class ROIAlign(RegionLayer):
    """The mean of evenly spaced bilinear samples in each bin of a region."""

    sampling_ratio = Int(3)
    aligned = Flag(4)
    version = Int(5, ORIGINAL, choices=(ORIGINAL, DETECTRON2))

    def lower(self, x: Tensor, region: Tensor) -> Tensor:
        corners = self.corners(x, region) * self.spatial_scale
        rows, columns = map(self._shares, self.axes(x, corners - 0.5 if self.aligned else corners))
        return rows @ (x @ columns.transpose(1, 0))

    def _shares(self, axis: Axis) -> Tensor:
        """The (bins, length) weight of each pixel: the sum of the tents around a bin's samples."""
        extent = axis.last - axis.first
        bin_size = _divide(extent if self.aligned else extent.apply(Fn.MAX, 1), axis.bins)
        edges = axis.edges(bin_size) + axis.first
        if self.version == ORIGINAL:
            edges = edges.apply(Fn.CLAMP, 0, axis.length)
        start, end = edges[:-1], edges[1:]

        # Without a ratio, a bin has about one sample for each pixel.
        adaptive = self.sampling_ratio <= 0
        most = 2 * axis.length + 6 if adaptive else self.sampling_ratio
        check_size(axis.bins, most, axis.length)
        numbers = _count_to(most)
        count: Operand = self.sampling_ratio
        if adaptive:
            count = (end - start if self.version == ORIGINAL else bin_size).apply(Fn.CEIL)
        divisor = count.apply(Fn.MAX, 1) if isinstance(count, Tensor) else count
        if adaptive and self.version == DETECTRON2:
            # There may be any number, but they are over half a pixel apart. So once those before
            # the picture are skipped, `most` of them reach across it.
            before = (-1 - start) / (bin_size / divisor).apply(Fn.MAX, 0.5)
            numbers = numbers + (before.apply(Fn.FLOOR) - 1).apply(Fn.MAX, 0)
        positions = start + _divide((numbers + 0.5) * bin_size, divisor)

        counted = start < end if self.version == ORIGINAL else 1 - (positions < -1) - (positions > axis.length)
        weights = (counted * (numbers < count) / divisor).reshape(axis.bins, most, 1)
        positions = positions.apply(Fn.CLAMP, 0, axis.length - 1).reshape(axis.bins, most, 1)
        tents = (1 - (positions - _count_to(axis.length)).apply(Fn.ABS)).apply(Fn.RELU)
        return (tents * weights).reduce(Reducer.SUM, [1]).reshape(axis.bins, axis.length)
