"""The geometry of sliding windows, which convolutions, pooling and folding share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.ops import Pair
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.params import Int

SAME_UPPER = -233
SAME_LOWER = -234
"""Pads that ask for one window for each stride. An odd pixel goes at the end (upper) or at the start (lower)."""


@dataclass(frozen=True)
class AxisWindow:
    """How a window moves along one axis. The default one changes nothing."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pads: Pair = (0, 0)

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def count(self, length: int) -> int:
        """How many positions the window takes on an axis of this length."""
        room = length + sum(self.pads) - self.extent
        if room < 0:
            raise ShapeError(f"an axis of {length} is too small for a window of {self.extent}")
        return room // self.stride + 1

    def covered(self, length: int) -> Array:
        """A (kernel, count) table of the places on the padded axis that the window covers at each position."""
        return np.arange(self.kernel)[:, None] * self.dilation + np.arange(self.count(length)) * self.stride

    def padded(self, pads: Pair) -> AxisWindow:
        return replace(self, pads=pads)


def halves(total: int, mode: int) -> Pair:
    less, more = total // 2, total - total // 2
    return (less, more) if mode == SAME_UPPER else (more, less)


def same(x: Tensor, windows: Sequence[AxisWindow], mode: int) -> tuple[Tensor, list[AxisWindow]]:
    """`x`, and the windows with the pads that SAME stands for. In depth, ncnn pads as SAME_UPPER in both modes."""
    modes = (SAME_UPPER, mode, mode)[-len(windows) :]
    totals = [window.extent - 1 - (n - 1) % window.stride for window, n in zip(windows, x.shape[1:], strict=True)]
    if totals[-1] < 0 < max(totals):
        # Columns are left over while another axis needs padding: ncnn's border is then negative, and crops.
        x = x.slice(-1, halves(-totals[-1], mode)[0])
    pads = map(halves, [max(0, total) for total in totals], modes)
    return x, list(map(AxisWindow.padded, windows, pads))


def as_channels(x: Tensor, axes: int) -> Tensor:
    """`x` as channels and then so many spatial axes. As in ncnn, an axis that a blob lacks has length 1."""
    *outer, h, w = x.with_rank(2).shape
    c, d = (*outer, 1, 1)[:2]
    shape = {1: (h, w), 2: (c, h, w), 3: (c, d, h, w)}[axes]
    if math.prod(shape) != x.size:
        x.expect(axes + 1)
    return x.reshape(*shape)


class Sliding1D(Layer):
    """The keys of a window over one axis. The 2-D and 3-D forms add theirs."""

    kernel_w = Int(1, least=0)
    dilation_w = Int(2, 1, least=1)
    stride_w = Int(3, 1, least=1)
    pad_left = Int(4)
    pad_right = Int(15, pad_left)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        """One for each spatial axis, outermost first, with the pads as the file gives them."""
        return (AxisWindow(self.kernel_w, self.stride_w, self.dilation_w, (self.pad_left, self.pad_right)),)

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(window.kernel for window in self.windows)

    @property
    def pads(self) -> list[int]:
        return [pad for window in self.windows for pad in window.pads]

    def check_kernel(self) -> None:
        if min(self.kernel) < 1:
            raise self.error(f"its kernel of {self.kernel} is empty")

    def check(self) -> None:
        super().check()
        if min(self.pads) < 0 < max(self.pads):
            raise self.error(f"its pads {self.pads} mix widths with negative values")

    def with_kernel(self, kernel: Sequence[int]) -> list[AxisWindow]:
        """The windows with the kernel of the weights, which may come from an input blob."""
        return [replace(window, kernel=k) for window, k in zip(self.windows, kernel, strict=True)]

    def fit(self, x: Tensor, kernel: Sequence[int]) -> tuple[Tensor, list[AxisWindow]]:
        """`x` and the windows over it, with SAME worked out. Other negative pads mean none."""
        windows = self.with_kernel(kernel)
        if set(self.pads) in ({SAME_UPPER}, {SAME_LOWER}):
            return same(x, windows, self.pad_left)
        return x, windows if min(self.pads) >= 0 else [window.padded((0, 0)) for window in windows]


class Sliding2D(Sliding1D):
    kernel_h = Int(11, Sliding1D.kernel_w, least=0)
    dilation_h = Int(12, Sliding1D.dilation_w, least=1)
    stride_h = Int(13, Sliding1D.stride_w, least=1)
    pad_top = Int(14, Sliding1D.pad_left)
    pad_bottom = Int(16, pad_top)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        return AxisWindow(
            self.kernel_h, self.stride_h, self.dilation_h, (self.pad_top, self.pad_bottom)
        ), *super().windows


class Sliding3D(Sliding2D):
    kernel_d = Int(21, Sliding1D.kernel_w, least=0)
    dilation_d = Int(22, Sliding1D.dilation_w, least=1)
    stride_d = Int(23, Sliding1D.stride_w, least=1)
    pad_front = Int(24, Sliding1D.pad_left)
    pad_behind = Int(17, pad_front)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        depth = AxisWindow(self.kernel_d, self.stride_d, self.dilation_d, (self.pad_front, self.pad_behind))
        return depth, *super().windows
