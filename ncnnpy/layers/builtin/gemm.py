"""Gemm: the product of two matrices, of which either may be an input or a weight."""
# ruff: noqa: N815 (parameters keep ncnn's names)

from __future__ import annotations

from collections.abc import Iterator

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.dynamic_int8 import EACH_ROW, WHOLE_MATRIX, Quantized
from ncnnpy.layers.common.weight_formats import BLOCK_FORMATS, INT8_TERMS, QUANTIZE_TERMS, floats, matrix, scales
from ncnnpy.layers.params import Flag, Float, Int

_NO_C = -1


@builtin
class Gemm(Layer):
    """alpha * (A B + beta * C), where each of the three is an input or a weight, and C is optional."""

    alpha = Float(0, 1.0)
    beta = Float(1, 1.0)
    transA = Flag(2)
    transB = Flag(3)
    constantA = Flag(4)
    constantB = Flag(5)
    constantC = Flag(6)
    constantM = Int(7, least=0)
    constantN = Int(8, least=0)
    constantK = Int(9, least=0)
    constant_broadcast_type_C = Int(10, choices=range(_NO_C, 5))
    output_N1M = Flag(11)
    output_transpose = Flag(14)
    quantize_term = Int(18, choices=QUANTIZE_TERMS)
    # These steer ncnn's memory layout and tiling, and change no result.
    output_elempack = Int(12, least=0)
    output_elemtype = Int(13)
    constant_TILE_M = Int(20)
    constant_TILE_N = Int(21)
    constant_TILE_K = Int(22)

    takes_unset = True

    def check(self) -> None:
        factors = 2 - self.constantA - self.constantB
        if not factors <= len(self.bottoms) <= factors + (not self.constantC):
            raise self.error(f"with its constants it cannot take {len(self.bottoms)} input blobs")
        if self.quantize_term in BLOCK_FORMATS and (self.constantA or not self.constantB or not self.transB):
            raise self.error("block quantisation needs an A that is an input, and a constant, transposed B")

    def stored(self) -> Iterator[Weight]:
        m, n, k = self.constantM, self.constantN, self.constantK
        blocks, int8 = BLOCK_FORMATS.get(self.quantize_term), self.quantize_term in INT8_TERMS
        if self.constantA:
            yield matrix("A_data", (k, m) if self.transA else (m, k), k, int8)
        if blocks:
            yield blocks.packed("B_data", n, k)
        elif self.constantB:
            yield matrix("B_data", (n, k) if self.transB else (k, n), k, int8)
        if self._stores_c:
            yield Weight("C_data", self._c_shape(m, n), tagged=True)
        if blocks:
            yield blocks.scales("B_data", n, k)
            yield from blocks.input_scales("B_data", k)
        if int8 and self.constantA:
            yield scales("A_data_int8_scales", (m,), k)
        if int8 and self.constantB:
            yield scales("B_data_int8_scale", (1,), k)

    def lower(self, *inputs: Tensor | None) -> Tensor:
        given = iter(inputs)
        a = self._weight("A_data") if self.constantA else _as_matrix(next(given), "A")
        b = self._weight("B_data") if self.constantB else _as_matrix(next(given), "B")
        a, b = a.transpose(1, 0) if self.transA else a, b.transpose(1, 0) if self.transB else b
        if a.shape[1] != b.shape[0]:
            raise ShapeError(f"the rows of A have {a.shape[1]} values, but the columns of B have {b.shape[0]}")
        c = self._addend(next(given, None), a.shape[0], b.shape[1])

        # Weights are fastest on the right, so a constant A yields the transposed result, B' A'.
        flipped = self.constantA and not self.constantB
        y = self._product(a, b, flipped)
        if c is not None:
            c = c if self.beta == 1 else c * self.beta
            y = y + (c.transpose(1, 0) if flipped else c)
        if self.alpha != 1:
            y = y * self.alpha
        if flipped != self.output_transpose:
            y = y.transpose(1, 0)
        return y.reshape(y.shape[0], 1, -1) if self.output_N1M else y

    def _weight(self, name: str) -> Tensor:
        if blocks := BLOCK_FORMATS.get(self.quantize_term):
            return blocks.matrix(self, name, self.constantK).transpose(1, 0)
        return self.weight(name) if self.quantize_term else floats(self, name)

    def _product(self, a: Tensor, b: Tensor, flipped: bool) -> Tensor:
        if blocks := BLOCK_FORMATS.get(self.quantize_term):
            return blocks.product(self, "B_data", a)
        if not self.quantize_term:
            return b.transpose(1, 0) @ a.transpose(1, 0) if flipped else a @ b
        left = self._quantized(a, "A_data_int8_scales", EACH_ROW)
        right = self._quantized(b, "B_data_int8_scale", WHOLE_MATRIX)
        return right.moveaxis(0, 1) @ left.moveaxis(0, 1) if flipped else left @ right

    def _quantized(self, x: Tensor, scale: str, axes: tuple[int, ...]) -> Quantized:
        return Quantized.stored(x, self.weight(scale)) if scale in self.arrays else Quantized.measure(x, axes)

    @property
    def _stores_c(self) -> bool:
        return self.constantC and self.constant_broadcast_type_C != _NO_C

    def _c_shape(self, m: int, n: int) -> Shape:
        return [(1, 1), (m, 1), (m, 1), (m, n), (1, n)][self.constant_broadcast_type_C]

    def _addend(self, c: Tensor | None, m: int, n: int) -> Tensor | None:
        """C as a matrix that broadcasts to (m, n)."""
        if self._stores_c:
            c = floats(self, "C_data")
            fits = c.shape == self._c_shape(m, n)
        elif c is None:
            return None
        else:
            if c.rank == 1:  # a vector is a row if it can be, and otherwise a column
                c = c.reshape(1, n) if c.size == n else c.reshape(-1, 1)
            fits = c.shape in ((1, 1), (m, 1), (1, n), (m, n))
        if not fits:
            raise ShapeError(f"C of shape {c.shape} does not fit the product {(m, n)}")
        return c


def _as_matrix(x: Tensor | None, name: str) -> Tensor:
    """A vector is one row, and (rows, 1, columns) is what `output_N1M` makes."""
    if x is None:
        raise ShapeError(f"{name} is missing or empty")
    if x.rank > 3 or (x.rank == 3 and x.shape[1] != 1):
        raise ShapeError(f"{name} must be (rows, columns) or (rows, 1, columns), not {x.shape}")
    return x.reshape(-1, x.shape[-1])
