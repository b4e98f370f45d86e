"""Convolutions over one, two and three axes, each lowered to the one 2-D primitive."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.node import DType
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import builtin
from ncnnpy.layers.builtin.linear import Int8Linear, Linear
from ncnnpy.layers.common.windows import AxisWindow, Sliding1D, Sliding2D, Sliding3D, as_channels
from ncnnpy.layers.params import Flag, Float, Int


def convolve(
    x: Tensor, weights: Tensor, windows: Sequence[AxisWindow], groups: int, finish: Callable[[Tensor], Tensor]
) -> Tensor:
    """`x` (c, ...) convolved with `weights` (out, c / groups, ...), with one window for each further axis.

    `finish` gets the primitive's own (out, h, w) result, before any view, so that its work fuses into it.
    """
    outputs, channels, *kernel = weights.shape
    if x.shape[0] != channels * groups:
        raise ShapeError(f"it takes {channels * groups} channels, not {x.shape[0]}")
    if len(windows) == 1:
        row, weights = x.reshape(x.shape[0], 1, -1), weights.reshape(outputs, channels, 1, -1)
        return convolve(row, weights, [AxisWindow(), *windows], groups, finish).reshape(outputs, -1)
    if len(windows) == 3:
        weights = weights.reshape(outputs, -1, *kernel[1:])
        planes = convolve(_slabs(x, windows[0]), weights, windows[1:], groups, finish)
        return planes.rebatch(x.batch, planes.batch // x.batch, *planes.shape).moveaxis(0, 1)
    down, across = windows
    stride, dilation = (down.stride, across.stride), (down.dilation, across.dilation)
    return finish(x.conv(weights, stride, dilation, (down.pads, across.pads), groups))


def _slabs(x: Tensor, window: AxisWindow) -> Tensor:
    """A (c, d, h, w) volume as a batch of (c * kernel, h, w) pictures, one for each position of the window in depth."""
    channels, depth, h, w = x.shape
    count = window.count(depth)
    x = x.pad([window.pads, (0, 0), (0, 0)])
    slabs = x.slice(1, step=window.stride) if window.kernel == 1 else x.take(Tensor.of(window.covered(depth)), axis=1)
    return slabs.moveaxis(-3, 0).rebatch(x.batch * count, channels * window.kernel, h, w)


class Filter(Sliding1D, Linear):
    """What convolutions and deconvolutions share: a bank of filters, from the .bin or from input blobs."""

    # Only some forms declare keys for these two.
    group: Int | int = 1
    dynamic_weight: Flag | bool = False

    def check(self) -> None:
        super().check()
        blobs = 2 + self.bias_term if self.dynamic_weight else 1
        if len(self.bottoms) < blobs:
            raise self.error(f"with dynamic_weight it takes {blobs} input blobs, not {len(self.bottoms)}")
        if not self.dynamic_weight:
            self.check_kernel()
            self.check_rows(math.prod(self.kernel))
            if self.num_output % self.group:
                raise self.error(f"{self.num_output} output channels do not divide into {self.group} groups")

    def stored(self) -> Iterator[Weight]:
        return iter(()) if self.dynamic_weight else super().stored()

    def lower(self, x: Tensor, weights: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        x = as_channels(x, len(self.windows))
        if self.dynamic_weight and weights is not None:
            weights = self.arrange(as_channels(weights, len(self.windows) + 1))
            return self.filter(x, weights, bias if self.bias_term else None)
        x, rows = self.operands(x)
        return self.filter(x, rows.reshape(self.num_output, -1, *self.kernel), self.bias())

    def arrange(self, weights: Tensor) -> Tensor:
        """Weights from an input blob in the order of stored ones: (out, c / group, *kernel)."""
        return weights

    def filter(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError


class _Convolution(Filter):
    pad_value = Float(18)

    def filter(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        x, windows = self.fit(x, weights.shape[2:])
        if self.pad_value:
            # ncnn pads after it has quantised, and does not scale the value.
            whole = float(np.trunc(np.clip(self.pad_value, -127, 127)))
            x = x.pad([window.pads for window in windows], whole if x.dtype is DType.INT8 else self.pad_value)
            windows = [window.padded((0, 0)) for window in windows]
        return convolve(x, weights, windows, self.group, partial(self.finish, bias=bias))


@builtin
class Convolution1D(_Convolution):
    """Filters slid along the rows of a (channels, w) blob."""

    dynamic_weight = Flag(19)


@builtin
class ConvolutionDepthWise1D(Convolution1D):
    """Convolution1D within each of several groups of channels."""

    group = Int(7, 1, least=1)

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, weights = super().operands(x)
        # A file may hold as many weights as a square kernel would need, of which ncnn reads the first.
        if self.fan_in * self.group == x.shape[0] * self.kernel_w**2:
            weights = weights.reshape(-1)[: weights.size // self.kernel_w].reshape(self.num_output, -1)
        return x, weights


class _Convolution2D(_Convolution, Sliding2D, Int8Linear):
    dynamic_weight = Flag(19)

    def check(self) -> None:
        super().check()
        if self.dynamic_weight and self.int8_scale_term:
            raise self.error("weights from an input blob cannot be int8")


@builtin
class Convolution(_Convolution2D):
    """Filters slid over a picture, in floats or in int8."""

    def lower(self, x: Tensor, weights: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        # Older converters feed the vector from a global pooling to a 1x1 convolution.
        if not self.dynamic_weight and self.kernel == (1, 1) and x.shape == (self.fan_in,):
            return self.multiply(x)
        return super().lower(x, weights, bias)


@builtin
class ConvolutionDepthWise(_Convolution2D):
    """Convolution within each of several groups of channels."""

    group = Int(7, 1, least=1)
    int8_scale_term = Int(8, choices=(0, 1, 2, 101, 102))

    @property
    def weight_scale_count(self) -> int:
        return self.group if self.int8_scale_term in (1, 101) else 1


@builtin
class Convolution3D(_Convolution, Sliding3D):
    """Filters slid through a volume."""


@builtin
class ConvolutionDepthWise3D(Convolution3D):
    """Convolution3D within each of several groups of channels."""

    group = Int(7, 1, least=1)
