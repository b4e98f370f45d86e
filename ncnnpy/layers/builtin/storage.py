"""Layers about how values are kept: constants, number formats, and copies that ncnn makes for its own memory."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from ncnnpy.format.weights import Weight
from ncnnpy.graph import build
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.axes import NAMES
from ncnnpy.layers.params import Flag, Int


@builtin
class MemoryData(Layer):
    """A constant from the .bin."""

    w = Int(0, least=0)
    h = Int(1, least=0)
    d = Int(11, least=0)
    c = Int(2, least=0)
    load_type = Int(21, 1, choices=range(2))

    def stored(self) -> Iterable[Weight]:
        if rank := 4 if self.d else 3 if self.c else 2 if self.h else 1 if self.w else 0:
            # Constants are as often factors or divisors as terms, so seeded ones stay clear of zero.
            shape = tuple(getattr(self, axis) for axis in NAMES[rank])
            yield Weight("data", shape, tagged=self.load_type == 0, typical=(0.1, 0.5))

    def lower(self) -> Tensor:
        return self.weight("data") if self.arrays else Tensor.of(0.0)


class NumberFormat(IntEnum):
    AUTO = 0
    FP32 = 1
    FP16 = 2
    INT8 = 3
    BF16 = 4


_ROUNDING = {NumberFormat.FP16: Fn.TO_FP16, NumberFormat.INT8: Fn.QUANTIZE, NumberFormat.BF16: Fn.TO_BF16}


@builtin
class Cast(Layer):
    """The values, rounded to another number format: fp32, fp16, int8 or bf16."""

    type_from = Int(0, choices=range(len(NumberFormat)))
    type_to = Int(1, choices=range(len(NumberFormat)))

    def lower(self, x: Tensor) -> Tensor:
        if self.type_from == self.type_to:
            return x
        rounding = _ROUNDING.get(NumberFormat(self.type_to))
        return x.apply(rounding) if rounding else Tensor(build.cast(x.node, DType.FLOAT))


@builtin
class DeepCopy(Layer):
    """Its input: no layer here changes a blob in place, so nothing needs copying."""

    def lower(self, x: Tensor) -> Tensor:
        return x


@builtin
class Packing(DeepCopy):
    """Its input: the layout of a blob in memory is the back end's own choice."""

    out_elempack = Int(0, 1, least=1)
    use_padding = Flag(1)
    cast_type_from = Int(2)
    cast_type_to = Int(3)
