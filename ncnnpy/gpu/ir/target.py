"""What a plan is made for. It is plain data, so plans can be made and tested without a device."""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.layout import Element
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.graph.node import DType
from ncnnpy.vk.adapters import Limits


@dataclass(frozen=True)
class Target:
    limits: Limits
    fp16: bool = False
    """Whether floats are stored in 16 bits."""
    fragments: Fragments | None = None
    """Set if the matrix units are to be used."""
    tuned: tuple[tuple[Problem, Tile], ...] = ()
    """Tiles that were timed on this device, and beat the cost model's choice."""
    fp16_arithmetic: bool = False
    """Whether users' kernels compute in 16 bits, unless they say otherwise."""
    stepped: tuple[tuple[Problem, Tile], ...] = ()
    """Tiles that stand in for the cost model's choice, because that spills on this device."""

    def element(self, dtype: DType) -> Element:
        if dtype is DType.BYTE:
            return Element.BYTE
        return Element.FLOAT16 if self.fp16 and dtype is not DType.WIDE else Element.FLOAT32
