"""Layers that sum up the values along some axes, or pick among them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, concat, where
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.builtin.arithmetic import affine
from ncnnpy.layers.common.axes import axis_of, within_channel
from ncnnpy.layers.params import Flag, Float, Int, Ints

_MAX_TOPK = 1024
"""Each place in a ranking takes a few primitives."""


class _Operation(NamedTuple):
    reducer: Reducer
    before: Fn | None = None
    after: Fn | None = None


_OPERATIONS = (
    _Operation(Reducer.SUM),
    _Operation(Reducer.SUM, before=Fn.ABS),
    _Operation(Reducer.SUM_OF_SQUARES),
    _Operation(Reducer.MEAN),
    _Operation(Reducer.MAX),
    _Operation(Reducer.MIN),
    _Operation(Reducer.PRODUCT),
    _Operation(Reducer.SUM, before=Fn.ABS),  # the L1 norm
    _Operation(Reducer.SUM_OF_SQUARES, after=Fn.SQRT),
    _Operation(Reducer.SUM, after=Fn.LOG),
    _Operation(Reducer.SUM, before=Fn.EXP, after=Fn.LOG),
)


@builtin
class Reduction(Layer):
    """The sum, mean, product, extreme, norm or log-sum of the values along some axes, times coeff."""

    operation = Int(0, choices=range(len(_OPERATIONS)))
    reduce_all = Flag(1, True)
    coeff = Float(2, 1.0)
    axes = Ints(3)
    keepdims = Flag(4)
    fixbug0 = Flag(5)

    def check(self) -> None:
        if 0 in self.axes and not self.fixbug0:
            raise self.error("it comes from an old converter, whose axis 0 was the batch: convert the model again")

    def lower(self, x: Tensor) -> Tensor:
        # Before fixbug0, converters counted the batch as an axis.
        named = self.axes if self.fixbug0 else [axis - (axis > 0) for axis in self.axes]
        axes = range(x.rank) if self.reduce_all or x.rank == 1 else {x.axis(axis) for axis in named}
        if not axes:
            raise ShapeError("it names no axis to reduce")
        reducer, before, after = _OPERATIONS[self.operation]
        # A total may overflow fp16 where the result that is made from it does not.
        y = x.wide() if after or abs(self.coeff) < 1 else x
        y = (y.apply(before) if before else y).reduce(reducer, axes)
        y = affine(y.apply(after) if after else y, self.coeff)
        return y if self.keepdims else y.reshape(*[n for axis, n in enumerate(x.shape) if axis not in axes] or [1])


@builtin
class CumulativeSum(Layer):
    """The running sum along an axis."""

    axis = Int(0)

    def lower(self, x: Tensor) -> Tensor:
        return x.cumsum(axis_of(x, self.axis))


def deviation(centred: Tensor, axes: Sequence[int]) -> Tensor:
    """The standard deviation over `axes` of values whose mean is 0."""
    count = math.prod(centred.shape[axis] for axis in axes)
    return (centred.wide().reduce(Reducer.SUM_OF_SQUARES, axes) / count).apply(Fn.SQRT)


@builtin
class StatisticsPooling(Layer):
    """The mean of each channel, optionally followed by the standard deviation of each."""

    include_stddev = Flag(0)

    def lower(self, x: Tensor) -> Tensor:
        axes = within_channel(x)
        mean = x.reduce(Reducer.MEAN, axes)
        parts = [mean, deviation(x - mean, axes)] if self.include_stddev else [mean]
        return concat([part.reshape(-1) for part in parts], 0)


@builtin
class ArgMax(Layer):
    """A row with the flat positions of the topk largest values; with out_max_val, a row of those values above it."""

    stays_wide = True

    out_max_val = Flag(0)
    topk = Int(1, 1, least=1)

    def check(self) -> None:
        if self.topk > _MAX_TOPK:
            raise self.error(f"topk can be at most {_MAX_TOPK}, not {self.topk}")

    def lower(self, x: Tensor) -> Tensor:
        if self.topk > x.size:
            raise ShapeError(f"it cannot pick {self.topk} of {x.size} values")
        values, positions = x.reshape(1, -1).wide(), Tensor.of(np.arange(x.size)).wide()
        places = []
        for _ in range(self.topk):
            best = values.reduce(Reducer.MAX, [1])
            # Among equal values, the last comes first.
            at = where(values.apply(Fn.EQUAL, best), positions, -1.0).reduce(Reducer.MAX, [1])
            places.append(concat([best, at], 0) if self.out_max_val else at)
            taken = positions.apply(Fn.EQUAL, at)
            values, positions = where(taken, -math.inf, values), where(taken, -1.0, positions)
        return concat(places, 1)
