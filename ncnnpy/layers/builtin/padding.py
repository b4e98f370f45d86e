"""Borders around a blob."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType
from ncnnpy.graph.ops import Pair
from ncnnpy.graph.tensor import Tensor, where
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.axes import per_channel
from ncnnpy.layers.params import Float, Int

_MAX_POSITIONS = 1 << 24
"""Positions are float32, which counts exactly this far."""


class Border(IntEnum):
    CONSTANT = 0
    REPLICATE = 1
    REFLECT = 2


@builtin
class Padding(Layer):
    """A border that holds a constant, repeats the edge or mirrors the inside."""

    top = Int(0, least=0)
    bottom = Int(1, least=0)
    left = Int(2, least=0)
    right = Int(3, least=0)
    pad_type = Int(4, choices=range(len(Border)))
    value = Float(5)
    per_channel_pad_data_size = Int(6, least=0)
    front = Int(7, least=0)
    behind = Int(8, least=0)

    def stored(self) -> Iterable[Weight]:
        if self.per_channel_pad_data_size:
            yield Weight("values", (self.per_channel_pad_data_size,))

    def lower(self, x: Tensor, *_leftovers: Tensor) -> Tensor:
        """Old converters copied ONNX's widths and value into the keys, but left them connected as inputs too."""
        # Front and behind are on the third axis from the end: the channels of a picture, the depth of a volume.
        widths = [(0, 0), (self.front, self.behind), (self.top, self.bottom), (self.left, self.right)][-x.rank :]
        if not any(map(any, widths)):
            return x
        if self.pad_type != Border.CONSTANT:
            return self._from_inside(x, widths)
        if self.per_channel_pad_data_size and x.rank > 2:
            return self._with_channel_values(x, widths)
        return x.pad(widths, np.trunc(self.value) if x.dtype is DType.INT8 else self.value)

    def _with_channel_values(self, x: Tensor, widths: Sequence[Pair]) -> Tensor:
        padded = x.pad(widths)
        inside = Tensor.full([n if any(pair) else 1 for n, pair in zip(x.shape, widths, strict=True)], 1.0).pad(widths)
        values = per_channel(self.weight("values"), padded)
        if x.dtype is DType.INT8:
            return where(inside, padded, values.apply(Fn.TRUNC)).apply(Fn.QUANTIZE)
        return where(inside, padded, values)

    def _from_inside(self, x: Tensor, widths: Sequence[Pair]) -> Tensor:
        sources = {axis: self._sources(x.shape[axis], pair) for axis, pair in enumerate(widths) if any(pair)}
        if x.rank == 3 and x.dtype is not DType.INT8 and sources.keys() >= {1, 2}:
            # One tap of weight 1 does the rows and the columns in a single step.
            rows, columns = (np.stack([at, np.ones_like(at)], -1)[:, None] for at in (sources.pop(1), sources.pop(2)))
            x = x.resample(rows, columns)
        for axis, positions in sources.items():
            x = x.take(Tensor.of(positions), axis)
        return x

    def _sources(self, length: int, widths: Pair) -> Array:
        """For each position on a padded axis, the one that its value comes from."""
        reflect = self.pad_type == Border.REFLECT
        if reflect and max(widths) >= length:
            raise ShapeError(f"an axis of length {length} is too short to mirror {max(widths)} values")
        if length + sum(widths) > _MAX_POSITIONS:
            raise ShapeError(f"an axis of length {length + sum(widths):,} is too long to pad in this way")
        return np.pad(np.arange(length, dtype=np.float32), widths, "reflect" if reflect else "edge")
