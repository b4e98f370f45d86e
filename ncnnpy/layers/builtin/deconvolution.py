"""Transposed convolutions, without multiplying by the zeros that a stride puts between the pixels.

Along an axis, output `q * stride + phase` sums the inputs near `q` times the weights at `phase`, `phase + stride` and
so on. So each phase is a plain convolution with a short kernel: one convolution computes all the phases as channels,
and a pixel shuffle interleaves them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import check_size
from ncnnpy.graph.ops import Pair
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import builtin
from ncnnpy.layers.builtin.convolution import Filter, convolve
from ncnnpy.layers.builtin.quantization import along
from ncnnpy.layers.common.windows import SAME_LOWER, SAME_UPPER, AxisWindow, Sliding2D, Sliding3D, halves
from ncnnpy.layers.params import Flag, Int


@dataclass(frozen=True)
class _Phases:
    """One axis of a deconvolution, as a convolution for each phase."""

    count: int
    spacing: int
    """The distance between neighbouring weights, with the phases' kernels interleaved."""
    window: AxisWindow
    crop: slice
    """The wanted part of the interleaved result."""

    @staticmethod
    def of(window: AxisWindow, length: int, wanted: range) -> _Phases:
        """`wanted` is a part of the uncropped output of `window` on an axis of `length`."""
        stride = window.stride
        # Where the stride divides the dilation, the convolution's own dilation can skip the gaps.
        dilation = 1 if window.dilation % stride else window.dilation // stride
        spacing = window.dilation // dilation
        taps = (window.kernel - 1) * spacing // stride + 1
        reach = (taps - 1) * dilation
        first, end = min(wanted.start // stride, reach), -(-wanted.stop // stride)
        plain = AxisWindow(taps, 1, dilation, (reach - first, max(0, end - length)))
        return _Phases(stride, spacing, plain, slice(wanted.start - first * stride, wanted.stop - first * stride))


def _phase_weights(weights: Tensor, axes: Sequence[_Phases], groups: int) -> Tensor:
    """(out, c, *kernel) weights as those of a convolution whose output channels are (group, *phases, channel)."""
    outputs, channels, *kernel = weights.shape
    size, taps = math.prod(kernel), [axis.window.kernel for axis in axes]
    spread = [axis.window.kernel * axis.count for axis in axes]
    check_size(outputs, channels, *spread)
    # Each place in the phases' kernels holds the number of a weight, or that of a zero put after the last.
    numbers = np.full(spread, size)
    places = [np.arange(k) * axis.spacing for k, axis in zip(kernel, axes, strict=True)]
    numbers[np.ix_(*places)] = np.arange(size).reshape(kernel)
    numbers = numbers.reshape([n for axis in axes for n in (axis.window.kernel, axis.count)])
    numbers = numbers.transpose(*range(1, numbers.ndim, 2), *range(0, numbers.ndim, 2))
    flipped = numbers.reshape(-1, math.prod(taps))[:, ::-1]
    phased = weights.reshape(groups, -1, size).pad([(0, 1)]).take(Tensor.of(flipped), axis=2)
    return phased.moveaxis(2, 1).reshape(-1, channels, *taps)


def _interleave(x: Tensor, axes: Sequence[_Phases], groups: int) -> Tensor:
    """The pixel shuffle of channels (group, *phases, channel), cropped."""
    rank, counts, lengths = len(axes), [axis.count for axis in axes], x.shape[1:]
    pairs = [position for i in range(1, rank + 1) for position in (rank + 1 + i, i)]
    shuffled = x.reshape(groups, *counts, -1, *lengths).transpose(0, rank + 1, *pairs)
    whole = shuffled.reshape(-1, *(n * count for n, count in zip(lengths, counts, strict=True)))
    return whole[(slice(None), *(axis.crop for axis in axes))]


class _Deconvolution(Filter):
    output_pad_right = Int(18, least=0)
    output_w = Int(20)

    @property
    def output_pads(self) -> tuple[int, ...]:
        return (self.output_pad_right,)

    @property
    def output_size(self) -> tuple[int, ...]:
        return (self.output_w,)

    def arrange(self, weights: Tensor) -> Tensor:
        """An input blob has PyTorch's order: (c, out / group, *kernel)."""
        channels, outputs, *kernel = weights.shape
        if channels % self.group:
            raise ShapeError(f"weights for {channels} channels do not divide into {self.group} groups")
        grouped = weights.reshape(self.group, channels // self.group, outputs, -1)
        return grouped.moveaxis(2, 1).reshape(self.group * outputs, -1, *kernel)

    def filter(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        lengths, windows = x.shape[1:], self.with_kernel(weights.shape[2:])
        whole = [
            (n - 1) * window.stride + window.extent + extra
            for n, window, extra in zip(lengths, windows, self.output_pads, strict=True)
        ]
        wanted = [range(before, n - after) for n, (before, after) in zip(whole, self._cuts(whole), strict=True)]
        if not all(wanted):
            raise ShapeError(f"its pads {self.pads} leave nothing of an output of {tuple(whole)}: it is too small")
        axes = list(map(_Phases.of, windows, lengths, wanted))
        if bias is not None:
            runs = along(bias, weights).reshape(self.group, 1, -1)
            bias = runs.broadcast_to(self.group, math.prod(axis.count for axis in axes), runs.shape[2])
        weights, finish = _phase_weights(weights, axes, self.group), partial(self.finish, bias=bias)
        return _interleave(convolve(x, weights, [axis.window for axis in axes], self.group, finish), axes, self.group)

    def _cuts(self, whole: Sequence[int]) -> list[Pair]:
        """What goes from the ends of each axis: the pads, or else what a SAME output has beyond `output_size`."""
        if max(self.pads) > 0:
            return [window.pads for window in self.windows]
        if min(self.output_size) < 1:
            return [(0, 0)] * len(whole)
        excess = [n - size for n, size in zip(whole, self.output_size, strict=True)]
        mode = next((mode for mode in (SAME_UPPER, SAME_LOWER) if mode in self.pads), None)
        if min(excess) < 0 or (mode is None and any(excess)):
            raise ShapeError(f"its output is {tuple(whole)}, which its pads cannot cut to {self.output_size}")
        return [halves(n, mode or SAME_UPPER) for n in excess]


@builtin
class Deconvolution1D(_Deconvolution):
    """The transpose of Convolution1D: each value of a (channels, w) blob adds a scaled filter to the result."""

    dynamic_weight = Flag(28)


@builtin
class DeconvolutionDepthWise1D(Deconvolution1D):
    """Deconvolution1D within each of several groups of channels."""

    group = Int(7, 1, least=1)


@builtin
class Deconvolution(Deconvolution1D, Sliding2D):
    """The transpose of Convolution: each pixel adds a scaled filter to the result."""

    output_pad_bottom = Int(19, _Deconvolution.output_pad_right, least=0)
    output_h = Int(21, _Deconvolution.output_w)

    @property
    def output_pads(self) -> tuple[int, ...]:
        return self.output_pad_bottom, self.output_pad_right

    @property
    def output_size(self) -> tuple[int, ...]:
        return self.output_h, self.output_w


@builtin
class DeconvolutionDepthWise(Deconvolution):
    """Deconvolution within each of several groups of channels."""

    group = Int(7, 1, least=1)


@builtin
class Deconvolution3D(_Deconvolution, Sliding3D):
    """The transpose of Convolution3D: each voxel adds a scaled filter to the result."""

    output_pad_bottom = Int(19, _Deconvolution.output_pad_right, least=0)
    output_pad_behind = Int(20, _Deconvolution.output_pad_right, least=0)
    output_w = Int(25)
    output_h = Int(26, output_w)
    output_d = Int(27, output_w)

    @property
    def output_pads(self) -> tuple[int, ...]:
        return self.output_pad_behind, self.output_pad_bottom, self.output_pad_right

    @property
    def output_size(self) -> tuple[int, ...]:
        return self.output_d, self.output_h, self.output_w


@builtin
class DeconvolutionDepthWise3D(Deconvolution3D):
    """Deconvolution3D within each of several groups of channels."""

    group = Int(7, 1, least=1)
