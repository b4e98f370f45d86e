"""int8 products of operands that are quantised as they arrive, each by its own largest magnitude."""

from __future__ import annotations

from typing import NamedTuple

from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, where

EACH_ROW = (-1,)
WHOLE_MATRIX = (-2, -1)


class Quantized(NamedTuple):
    """Matrices that stand for `levels / scale`. The scale has the rank of the levels, and broadcasts to them."""

    levels: Tensor
    scale: Tensor

    @classmethod
    def measure(cls, x: Tensor, axes: tuple[int, ...]) -> Quantized:
        """`x` scaled so that its largest magnitude over `axes` becomes 127."""
        peak = x.apply(Fn.ABS).reduce(Reducer.MAX, axes).wide()
        scale = where(peak, 127 / peak, 1)
        return cls((x * scale).apply(Fn.QUANTIZE), scale)

    @classmethod
    def stored(cls, weights: Tensor, scale: Tensor) -> Quantized:
        """Weights with one stored scale, or one for each row. Those that the file holds as floats are rounded here."""
        scale = scale.wide().reshape(-1, 1)
        return cls(weights if weights.dtype is DType.INT8 else (weights * scale).apply(Fn.QUANTIZE), scale)

    def moveaxis(self, source: int, target: int) -> Quantized:
        return Quantized(self.levels.moveaxis(source, target), self.scale.moveaxis(source, target))

    def restored(self) -> Tensor:
        return self.levels * (1 / self.scale)

    def __matmul__(self, other: Quantized) -> Tensor:
        """The product in floats. Neither scale may vary along the axis that is summed."""
        return (self.levels @ other.levels) * (1 / (self.scale * other.scale))
