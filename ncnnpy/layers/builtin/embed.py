"""What turns tokens and their positions into vectors."""

from __future__ import annotations

from collections.abc import Iterator

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.tensor import Tensor, rotate
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.dynamic_int8 import Quantized
from ncnnpy.layers.common.weight_formats import floats, matrix, scales
from ncnnpy.layers.params import Flag, Int


@builtin
class Embed(Layer):
    """One row of a table for each index. An index outside the table takes the nearest row."""

    num_output = Int(0, least=1)
    input_dim = Int(1, least=1)
    bias_term = Flag(2)
    weight_data_size = Int(3, least=1)
    int8_scale_term = Flag(18)

    def check(self) -> None:
        if self.weight_data_size != self.input_dim * self.num_output:
            raise self.error(f"{self.weight_data_size} weights are not {self.input_dim} rows of {self.num_output}")

    def stored(self) -> Iterator[Weight]:
        yield matrix("weight_data", (self.input_dim, self.num_output), 1, self.int8_scale_term)
        if self.bias_term:
            yield Weight("bias_data", (self.num_output,))
        if self.int8_scale_term:
            yield scales("weight_data_int8_scale", (1,), 1)

    def lower(self, indices: Tensor) -> Tensor:
        if indices.size != indices.shape[-1]:
            raise ShapeError("it takes one row of indices")
        indices = indices.reshape(-1)
        if self.int8_scale_term:
            levels, scale = Quantized.stored(self.weight("weight_data"), self.weight("weight_data_int8_scale"))
            rows = Quantized(levels.take(indices, 0), scale).restored()
        else:
            rows = floats(self, "weight_data").take(indices, 0)
        return rows + self.weight("bias_data") if self.bias_term else rows


@builtin
class RotaryEmbed(Layer):
    """Turns pairs of values of (heads, length, depth) by angles whose cosines and sines are given for each position."""

    interleaved = Flag(0)
    """Whether a pair is two neighbours, or one value from each half of the depth."""

    def lower(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x.expect(1, 2, 3)
        heads, length, depth = x.with_rank(3).shape
        if depth % 2:
            raise ShapeError(f"a depth of {depth} does not divide into pairs")
        cos, sin = (self._per_pair(table, length, depth) for table in (cos, sin))
        return rotate(x.reshape(heads, length, depth), cos, sin, self.interleaved).reshape(*x.shape)

    def _per_pair(self, table: Tensor, length: int, depth: int) -> Tensor:
        """The part of a table that is used. One as wide as the depth gives each half angles of its own."""
        rows, width = table.with_rank(2).shape[-2:]
        if table.size != rows * width or rows < length or width < depth // 2:
            raise ShapeError(f"the cosines and sines must be tables of at least {(length, depth // 2)}")
        table = table.reshape(rows, width)[:length]
        used = depth if width == depth and not self.interleaved else depth // 2
        return table[:, :used].reshape(length, -1, depth // 2)
