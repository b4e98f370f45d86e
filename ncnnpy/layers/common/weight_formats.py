"""How the matrix layers store weights: as floats, as int8, or packed in blocks that each have a scale."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.format.weights import Weight
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Node, Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.common.dynamic_int8 import EACH_ROW, Quantized


def matrix(name: str, shape: Shape, fan_in: int, int8: bool) -> Weight:
    return Weight(name, shape, True, "i1", (-127, 127)) if int8 else Weight.matrix(name, shape, fan_in)


def scales(name: str, shape: Shape, fan_in: int, top_level: int = 127) -> Weight:
    """Seeded ones bring levels of up to `top_level` to the size that `Weight.matrix` gives floats."""
    typical = top_level * math.sqrt(max(fan_in, 1) / 3)
    return Weight(name, shape, typical=(typical, 1.25 * typical))


def floats(layer: Layer, name: str) -> Tensor:
    """Weights that have no scale to go with them."""
    weights = layer.weight(name)
    if weights.dtype is DType.INT8:
        raise layer.error(f"the .bin holds its {name} as int8, but its parameters say that it is not quantised")
    return weights


@dataclass(frozen=True)
class Blocks:
    """Rows of signed levels of a few bits, packed from the low bits up. Each block of a row has its own divisor."""

    bits: int
    size: int
    has_input_scales: bool

    @property
    def quantizes_input(self) -> bool:
        """With 8-bit weights ncnn rounds the other operand to int8 too, block by block."""
        return self.bits == 8

    def packed(self, name: str, rows: int, columns: int) -> Weight:
        return Weight(name, (rows, -(-columns * self.bits // 8)), dtype="u1", typical=(0, 255))

    def scales(self, name: str, rows: int, columns: int) -> Weight:
        return scales(f"{name}_quantize_scales", (rows, -(-columns // self.size)), columns, 1 << self.bits - 1)

    def input_scales(self, name: str, columns: int) -> list[Weight]:
        return [Weight(f"{name}_input_scales", (columns,), typical=(0.8, 1.2))] if self.has_input_scales else []

    def matrix(self, layer: Layer, name: str, depth: int) -> Tensor:
        """As the right factor of a product, (depth, outputs)."""
        levels, divisors = layer.arrays[name], layer.arrays[f"{name}_quantize_scales"]
        op = ops.BlockMatrix(
            (layer.identity, name),
            lambda: self._unpack(levels, divisors, depth).T,
            bits=self.bits,
            block=self.size,
            levels=levels,
            divisors=divisors,
        )
        return Tensor(Node(op, (), (depth, len(levels)), DType.FLOAT)).rebatch(1, depth, len(levels))

    def product(self, layer: Layer, name: str, x: Tensor) -> Tensor:
        if self.has_input_scales:
            x = x * layer.weight(f"{name}_input_scales")
        return (self._rounded(x) if self.quantizes_input else x) @ self.matrix(layer, name, x.shape[1])

    def _rounded(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        blocks = x.pad([(0, -width % self.size)]).reshape(rows, -1, self.size)
        rounded = Tensor(build.cast(Quantized.measure(blocks, EACH_ROW).restored().node, DType.FLOAT))
        return rounded.reshape(rows, -1).slice(1, 0, width)

    def _unpack(self, packed: Array, divisors: Array, columns: int) -> Array:
        byte, bit = np.divmod(np.arange(columns) * self.bits, 8)
        # A level may span two bytes. Shifting it to the top of a signed word and back down extends its sign.
        pairs = packed[:, byte] | packed.take(byte + 1, axis=1, mode="clip").astype(np.uint16) << 8
        levels = (pairs << (16 - self.bits - bit).astype(np.uint16)).view(np.int16) >> 16 - self.bits
        with np.errstate(all="ignore"):
            return np.asarray(levels * (1 / divisors)[:, np.arange(columns) // self.size])


BLOCK_FORMATS = {
    100 * bits + 10 * has_input_scales + code: Blocks(bits, 32 << code, has_input_scales)
    for bits in (4, 6, 8)
    for has_input_scales in (False, True)
    for code in range(3)
}
"""By the value of `quantize_term`."""

INT8_TERMS = (1, 2, 3)
QUANTIZE_TERMS = (0, *INT8_TERMS, *BLOCK_FORMATS)
