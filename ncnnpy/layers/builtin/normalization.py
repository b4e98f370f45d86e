"""Layers that rescale values by statistics of the blob itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import ClassVar

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph import build
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.ops import Pair, Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.builtin.arithmetic import affine, power
from ncnnpy.layers.builtin.reduction import deviation
from ncnnpy.layers.builtin.scaling import NEAR_ONE
from ncnnpy.layers.common.axes import axis_of, per_channel, within_channel
from ncnnpy.layers.params import Flag, Float, Int


@builtin
class Softmax(Layer):
    """exp(x), divided by its sum along an axis."""

    axis = Int(0)
    fixbug0 = Flag(1)

    def check(self) -> None:
        if self.axis and not self.fixbug0:
            raise self.error("it comes from an old converter that counted axes differently: convert the model again")

    def lower(self, x: Tensor) -> Tensor:
        return x.softmax(axis_of(x, self.axis))


class _Standardising(Layer):
    """A norm that may end with a learned scale, gamma, and shift, beta."""

    centred: ClassVar[bool] = True
    """Whether the mean is taken out. A norm that leaves it in has no beta."""

    @property
    def _learned(self) -> int | None:
        """How many values gamma has, if there is one."""
        raise NotImplementedError

    def stored(self) -> Iterable[Weight]:
        if self._learned is not None:
            yield Weight("gamma", (self._learned,), typical=NEAR_ONE)
            if self.centred:
                yield Weight("beta", (self._learned,))

    def _standardised(self, x: Tensor, axes: Iterable[int], eps: float, fit: Callable[[Tensor], Tensor]) -> Tensor:
        """`fit` shapes gamma and beta to broadcast over `x`."""
        y = x.normalize(axes, eps, self.centred)
        if self._learned is None:
            return y
        gamma = fit(self.weight("gamma"))
        return y.apply(Fn.MUL_ADD, gamma, fit(self.weight("beta"))) if self.centred else y * gamma


@builtin
class InstanceNorm(_Standardising):
    """Each channel, standardised by its own mean and variance."""

    channels = Int(0, least=0)
    eps = Float(1, 0.001)
    affine = Flag(2, True)

    @property
    def _learned(self) -> int | None:
        return self.channels if self.affine else None

    def lower(self, x: Tensor) -> Tensor:
        return self._standardised(x, within_channel(x), self.eps, lambda values: per_channel(values, x))


@builtin
class GroupNorm(_Standardising):
    """Each group of channels, standardised by its own mean and variance."""

    group = Int(0, 1, least=1)
    channels = Int(1, least=1)
    eps = Float(2, 0.001)
    affine = Flag(3, True)

    @property
    def _learned(self) -> int | None:
        return self.channels if self.affine else None

    def check(self) -> None:
        if self.channels % self.group:
            raise self.error(f"{self.channels} channels do not divide into {self.group} groups")

    def lower(self, x: Tensor) -> Tensor:
        if x.shape[0] != self.channels:
            raise ShapeError(f"it takes {self.channels} channels, not {x.shape[0]}")
        groups = x.reshape(self.group, -1, *x.shape[1:])
        shape = (self.group, -1, *(1,) * (x.rank - 1))
        y = self._standardised(groups, range(1, groups.rank), self.eps, lambda values: values.reshape(*shape))
        return y.reshape(*x.shape)


@builtin
class LayerNorm(_Standardising):
    """Each row, or each run of the last axes that holds affine_size values, standardised by its mean and variance."""

    affine_size = Int(0, least=0)
    eps = Float(1, 0.001)
    affine = Flag(2, True)

    @property
    def _learned(self) -> int | None:
        return self.affine_size if self.affine else None

    def lower(self, x: Tensor) -> Tensor:
        first = x.rank - 1
        while first > 1 and math.prod(x.shape[first:]) != self.affine_size:
            first -= 1
        shape = x.shape[first:]
        if self.affine and math.prod(shape) != self.affine_size:
            raise ShapeError(f"it takes runs of {self.affine_size} values, which the last axes do not hold")
        return self._standardised(x, range(first, x.rank), self.eps, lambda values: values.reshape(*shape))


@builtin
class RMSNorm(LayerNorm):
    """As LayerNorm, but divided by the root mean square, with nothing subtracted or added."""

    centred = False


@builtin
class MVN(Layer):
    """x less its mean, in each channel or across all, and optionally divided by the standard deviation plus eps."""

    normalize_variance = Flag(0)
    across_channels = Flag(1)
    eps = Float(2, 0.0001)

    def lower(self, x: Tensor) -> Tensor:
        x = x.with_rank(3)
        axes = range(x.rank) if self.across_channels else within_channel(x)
        centred = x - x.reduce(Reducer.MEAN, axes)
        return centred / (deviation(centred, axes) + self.eps) if self.normalize_variance else centred


class EpsMode(IntEnum):
    """How a length is kept away from zero."""

    ADDED_TO_SQUARE = 0
    LEAST_LENGTH = 1
    LEAST_SQUARE = 2


@builtin
class Normalize(Layer):
    """x divided by its Euclidean length across the channels, the pixels or both, times a learned scale."""

    across_spatial = Flag(0)
    channel_shared = Flag(1)
    eps = Float(2, 0.0001)
    scale_data_size = Int(3, least=1)
    across_channel = Flag(4, True)
    eps_mode = Int(9, choices=range(len(EpsMode)))

    def stored(self) -> Iterable[Weight]:
        yield Weight("scale", (self.scale_data_size,), typical=NEAR_ONE)

    def lower(self, x: Tensor) -> Tensor:
        if not (self.across_spatial or self.across_channel):
            return x
        pixels = within_channel(x)
        axes = [axis for axis in range(x.rank) if (self.across_spatial if axis in pixels else self.across_channel)]
        scale = float(self.arrays["scale"][0]) if self.channel_shared else per_channel(self.weight("scale"), x)
        if axes and self.eps_mode == EpsMode.ADDED_TO_SQUARE:
            # The primitive divides by the root of the mean, not of the sum, and the scale makes up for that.
            count = math.prod(x.shape[axis] for axis in axes)
            return x.normalize(axes, self.eps / count, centre=False) * (scale / math.sqrt(count))
        return x / self._length(x.wide().reduce(Reducer.SUM_OF_SQUARES, axes)) * scale

    def _length(self, square: Tensor) -> Tensor:
        if self.eps_mode == EpsMode.LEAST_LENGTH:
            return square.apply(Fn.SQRT).apply(Fn.MAX, self.eps)
        return square.apply(Fn.MAX if self.eps_mode == EpsMode.LEAST_SQUARE else Fn.ADD, self.eps).apply(Fn.SQRT)


@builtin
class LRN(Layer):
    """x / (bias + alpha * the mean square around it) ** beta, over neighbouring channels or pixels."""

    region_type = Int(0, choices=range(2))
    local_size = Int(1, 5, least=1)
    alpha = Float(2, 1.0)
    beta = Float(3, 0.75)
    bias = Float(4, 1.0)

    def lower(self, x: Tensor) -> Tensor:
        x.expect(1, 2, 3)
        picture = x.with_rank(3)
        c, h, w = picture.shape
        if self.region_type:
            return self._normalised(picture, (self.local_size, self.local_size)).reshape(*x.shape)
        rows = picture.moveaxis(0, 2).reshape(1, h * w, c)
        return self._normalised(rows, (1, self.local_size)).reshape(h, w, c).moveaxis(2, 0).reshape(*x.shape)

    def _normalised(self, picture: Tensor, window: Pair) -> Tensor:
        """All of it happens in the shape of `picture`, so that it fuses into the pooling."""
        # A window that reaches further than this only takes in more zeros.
        down, across = (min(size, 2 * side) for size, side in zip(window, picture.shape[1:], strict=True))
        borders = [(size // 2, (size - 1) // 2) for size in (down, across)]
        squares = picture.pool(Reducer.SUM_OF_SQUARES, (down, across), (1, 1), borders)
        result = picture * power(affine(squares, self.alpha / math.prod(window), self.bias), -self.beta)
        return Tensor(build.cast(result.node, build.result_dtype([picture.node])))
