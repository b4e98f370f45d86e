"""Between a picture and the matrix of its patches, which has a row for each channel and place in the kernel."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import check_size
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import builtin
from ncnnpy.layers.common.windows import AxisWindow, Sliding2D, as_channels
from ncnnpy.layers.params import Float, Int


def _picks(window: AxisWindow, length: int) -> Array:
    """The table for `Tensor.resample` that lists the pixel at each (place in the kernel, position of the window)."""
    pixels = window.covered(length).reshape(-1, 1)
    return np.stack([pixels, np.ones_like(pixels)], axis=-1)


def _sums(window: AxisWindow, length: int) -> Array:
    """The table that undoes `_picks`: each pixel sums its copies, of which each place in the kernel has one at most."""
    count, places = window.count(length), np.arange(window.kernel)
    offsets = np.arange(length)[:, None] + window.pads[0] - places * window.dilation
    positions, missed = np.divmod(offsets, window.stride)
    copied = (missed == 0) & (positions >= 0) & (positions < count)
    taps = np.argsort(~copied, axis=1, kind="stable")[:, : max(1, copied.sum(axis=1).max())]
    table = np.stack([places * count + positions.clip(0, count - 1), copied], axis=-1)
    return np.take_along_axis(table, taps[:, :, None], axis=1)


@builtin
class Unfold(Sliding2D):
    """The patches under a sliding window, each as a column."""

    pad_value = Float(18)

    def check(self) -> None:
        super().check()
        self.check_kernel()

    def lower(self, x: Tensor) -> Tensor:
        x, windows = self.fit(as_channels(x, 2), self.kernel)
        channels, *lengths = x.shape
        (kh, kw), (oh, ow) = self.kernel, map(AxisWindow.count, windows, lengths)
        check_size(channels, kh * oh, kw * ow)
        rows, columns = map(_picks, windows, lengths)
        copies = x.pad([window.pads for window in windows], self.pad_value).resample(rows, columns, Reducer.MAX)
        return copies.reshape(channels, kh, oh, kw, ow).moveaxis(3, 2).reshape(-1, oh * ow)


@builtin
class Fold(Sliding2D):
    """A picture from columns of patches, summed where they overlap."""

    output_w = Int(20, least=1)
    output_h = Int(21, output_w, least=1)

    def check(self) -> None:
        self.check_kernel()
        if min(self.pads) < 0:
            raise self.error("its pads cannot be negative")

    def lower(self, x: Tensor) -> Tensor:
        rows, patches = as_channels(x, 1).shape
        size, places = (self.output_h, self.output_w), math.prod(self.kernel)
        (kh, kw), (oh, ow) = self.kernel, map(AxisWindow.count, self.windows, size)
        if rows % places or patches != oh * ow:
            raise ShapeError(f"it takes {oh * ow} patches of a multiple of {places} values, not {patches} of {rows}")
        check_size(rows, *size)
        copies = x.reshape(-1, kh, kw, oh, ow).moveaxis(2, 3).reshape(-1, kh * oh, kw * ow)
        down, across = map(_sums, self.windows, size)
        return copies.resample(down, across)
