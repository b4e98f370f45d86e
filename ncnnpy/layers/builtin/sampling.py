"""Reading a picture at positions that are data: a grid, a flow field, or a convolution's learned offsets.

All of them gather the taps around each position from the flattened picture, weigh them and add them up.
Positions are wide tensors of shape (axes, 1, points), with the picture's outermost axis first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph import build
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.filters import CUBIC, LINEAR, Interpolation
from ncnnpy.layers.common.fused_activation import FusedActivation
from ncnnpy.layers.params import Flag, Int

BILINEAR, NEAREST, BICUBIC = 1, 2, 3
ZEROS, BORDER, REFLECTION = 1, 2, 3

_MAX_PIXELS = 1 << 24
"""A pixel's number is held in a float32."""

_ONE_TAP = Interpolation((0,), ((1,),))


def _table(values: ArrayLike, *shape: int) -> Tensor:
    return Tensor.of(np.reshape(values, shape)).wide()


def _for_each_axis(values: ArrayLike) -> Tensor:
    return _table(values, -1, 1, 1)


def sample(x: Tensor, positions: Tensor, taps: Interpolation, move: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """The (channels, points) values of `x` at `positions`. A tap that is outside, even after `move`, reads zero."""
    channels, *lengths = x.shape
    if math.prod(lengths) > _MAX_PIXELS:
        raise ShapeError(f"it can sample at most {_MAX_PIXELS:,} pixels")
    before = positions.apply(Fn.FLOOR)
    wanted = before + _table(taps.offsets, -1, 1)
    wanted = move(wanted) if move else wanted
    pixels = wanted.apply(Fn.CLAMP, 0, _for_each_axis(lengths) - 1)

    fractions = positions - before
    weights, *lower_powers = (_table(row, -1, 1) for row in taps.coefficients)
    for coefficient in lower_powers:
        weights = weights.apply(Fn.MUL_ADD, fractions, coefficient)
    weights = weights * pixels.apply(Fn.EQUAL, wanted)

    # Every tap of one axis meets every tap of the others.
    points = positions.shape[-1]
    index, weight = pixels[:1], weights[:1]
    for axis in range(1, len(lengths)):
        index = index.reshape(-1, 1, points).apply(Fn.MUL_ADD, lengths[axis], pixels[axis : axis + 1])
        weight = weight.reshape(-1, 1, points) * weights[axis : axis + 1]
    # The products are the largest tensor here, and need no more digits than the picture has.
    weight = Tensor(build.cast(weight.node, DType.FLOAT))
    products = x.reshape(channels, -1).take(index.reshape(-1, points), 1) * weight.reshape(-1, points)
    return products.reduce(Reducer.SUM, [1]).reshape(channels, points)


def _expect_shape(what: str, x: Tensor, shape: Sequence[int]) -> None:
    if x.shape != tuple(shape):
        raise ShapeError(f"the {what} must have the shape {tuple(shape)}, not {x.shape}")


@builtin
class GridSample(Layer):
    """Reads a picture or a volume at the points of a grid, whose coordinates run from -1 to 1."""

    sample_type = Int(0, BILINEAR, choices=(BILINEAR, NEAREST, BICUBIC))
    padding_mode = Int(1, ZEROS, choices=(ZEROS, BORDER, REFLECTION))
    align_corner = Flag(2)
    permute_fusion = Flag(3)

    def lower(self, x: Tensor, grid: Tensor) -> Tensor:
        channels, *lengths = x.expect(3, 4)
        grid.expect(x.rank)
        if self.sample_type == BICUBIC and x.rank == 4:
            raise ShapeError("bicubic sampling takes a picture, not a volume")
        grid = grid.wide() if self.permute_fusion else grid.wide().moveaxis(-1, 0)
        axes, *size = grid.shape
        if axes != len(lengths):
            raise ShapeError(f"each point of the grid must have {len(lengths)} coordinates, not {axes}")

        length = _for_each_axis(lengths)
        from_start = grid.reshape(axes, 1, -1)[::-1] + 1
        positions = from_start * ((length - 1) * 0.5) if self.align_corner else from_start * (length * 0.5) - 0.5
        if self.sample_type == BICUBIC:
            values = sample(x, positions, CUBIC, lambda taps: self._bring_inside(taps, length))
        elif self.sample_type == BILINEAR:
            values = sample(x, self._bring_inside(positions, length), LINEAR)
        else:
            values = sample(x, self._bring_inside(positions, length) + 0.5, _ONE_TAP)
        return values.reshape(channels, *size)

    def _bring_inside(self, positions: Tensor, length: Tensor) -> Tensor:
        """Unlike PyTorch, ncnn mirrors only once at each edge, so a far position can stay outside."""
        if self.padding_mode == ZEROS:
            return positions
        if self.padding_mode == REFLECTION:
            if self.align_corner:
                return _mirror(positions, length - 1)
            positions = _mirror(positions + 0.5, length) - 0.5
        return positions.apply(Fn.CLAMP, 0, length - 1)


def _mirror(positions: Tensor, edge: Tensor) -> Tensor:
    return edge - (positions.apply(Fn.ABS) - edge).apply(Fn.ABS)


def _warped(x: Tensor, flow: Tensor) -> Tensor:
    _, h, w = x.expect(3)
    _expect_shape("flow", flow, (2, h, w))
    positions = flow.wide()[::-1].reshape(2, 1, -1) + _table(np.indices((h, w), np.float32), 2, 1, -1)
    return sample(x, positions.apply(Fn.CLAMP, 0, _for_each_axis([h - 1, w - 1])), LINEAR).reshape(*x.shape)


@builtin
class Warp(Layer):
    """Reads each pixel from where a flow field of x and y displacements points; the border repeats."""

    type = "rife.Warp"

    unused = Int(0)
    """Some exports leave a number here. The layer has no use for it."""

    def lower(self, x: Tensor, flow: Tensor) -> Tensor:
        return _warped(x, flow)


@builtin
class FlowFirstWarp(Layer):
    """The same as rife.Warp, with the flow as its first input."""

    type = "ifrnet.Warp"

    def lower(self, flow: Tensor, x: Tensor) -> Tensor:
        return _warped(x, flow)


@builtin
class DeformableConv2D(FusedActivation):
    """A convolution whose taps are moved by a second input and, if there is a third, weighed by that."""

    num_output = Int(0, least=1)
    kernel_w = Int(1, least=1)
    kernel_h = Int(11, kernel_w, least=1)
    dilation_w = Int(2, 1, least=1)
    dilation_h = Int(12, dilation_w, least=1)
    stride_w = Int(3, 1, least=1)
    stride_h = Int(13, stride_w, least=1)
    pad_left = Int(4, least=0)
    pad_right = Int(15, pad_left, least=0)
    pad_top = Int(14, pad_left, least=0)
    pad_bottom = Int(16, pad_top, least=0)
    bias_term = Flag(5)
    weight_data_size = Int(6, least=1)

    @property
    def _taps(self) -> int:
        return self.kernel_h * self.kernel_w

    def check(self) -> None:
        super().check()
        if self.weight_data_size % (self.num_output * self._taps):
            raise self.error(
                f"{self.weight_data_size} weights do not divide among {self.num_output} outputs of {self._taps} taps"
            )

    def stored(self) -> Iterable[Weight]:
        fan_in = self.weight_data_size // self.num_output
        yield Weight.matrix("weight", (self.num_output, fan_in, 1, 1), fan_in)
        if self.bias_term:
            yield Weight("bias", (self.num_output, 1, 1))

    def lower(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        channels, h, w = x.expect(3)
        if channels != (expected := self.weight_data_size // (self.num_output * self._taps)):
            raise ShapeError(f"it takes {expected} channels, not {channels}")
        rows = _window_starts(h, self.kernel_h, self.dilation_h, self.stride_h, self.pad_top, self.pad_bottom)
        columns = _window_starts(w, self.kernel_w, self.dilation_w, self.stride_w, self.pad_left, self.pad_right)
        size = (len(rows), len(columns))
        _expect_shape("offsets", offset, (2 * self._taps, *size))

        corners = _table(np.meshgrid(rows, columns, indexing="ij"), 2, 1, -1)
        within = np.indices((self.kernel_h, self.kernel_w)).reshape(2, -1) * [[self.dilation_h], [self.dilation_w]]
        moves = offset.wide().reshape(self._taps, 2, -1).transpose(1, 0, 2)
        positions = moves + corners + _table(within, 2, -1, 1)
        patches = sample(x, positions.reshape(2, 1, -1), LINEAR)
        if mask is not None:
            _expect_shape("mask", mask, (self._taps, *size))
            patches = patches * mask.reshape(-1)
        # With each tap as a channel of its own, what is left is a 1x1 convolution.
        y = patches.reshape(-1, *size).conv(self.weight("weight"))
        return self.activate(y + self.weight("bias") if self.bias_term else y)


def _window_starts(length: int, kernel: int, dilation: int, stride: int, before: int, after: int) -> range:
    extent = (kernel - 1) * dilation + 1
    if starts := range(-before, length + after - extent + 1, stride):
        return starts
    raise ShapeError(f"a side of {length} is too small for a window of {extent}")
