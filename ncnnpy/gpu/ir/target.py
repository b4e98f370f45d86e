"""What a plan is made for. It is plain data, so plans can be made and tested without a device."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.layout import Element
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.graph.node import DType
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.features import MatrixShape


@dataclass(frozen=True)
class Target:
    limits: Limits
    fp16: bool = False
    """Whether floats are stored in 16 bits."""
    fragments: Fragments | None = None
    """Set if the matrix units are to be used, and their arrangement lets kernels fill them directly."""
    tuned: tuple[tuple[Problem, Tile], ...] = ()
    """Tiles that were timed on this device, and beat the cost model's choice."""
    fp16_arithmetic: bool = False
    """Whether products without matrix units, and users' kernels that leave it open, compute in 16 bits."""
    stepped: tuple[tuple[Problem, Tile], ...] = ()
    """Tiles that stand in for the cost model's choice, because that spills on this device."""
    matrix_shape: MatrixShape | None = None
    """Set if the matrix units may be fed through shared memory."""
    without: frozenset[str] = frozenset()
    """The families of kernels that are switched off."""

    @property
    def uses_matrices(self) -> bool:
        return bool(self.fragments or self.matrix_shape)

    @property
    def relays(self) -> bool:
        """Whether a counter may stand in for the barrier between two levels."""
        return self.limits.relays and "relay" not in self.without

    def doing_without(self, names: Collection[str]) -> Target:
        """Without `matrix` there is no `separable` or `attention` either, since they fill matrices in the same way."""
        without = self.without.union(names)
        return replace(
            self,
            fragments=None if "matrix" in without else self.fragments,
            matrix_shape=None if "matrix-staged" in without else self.matrix_shape,
            tuned=tuple(x for x in self.tuned if x[1].family not in without),
            stepped=tuple(x for x in self.stepped if x[1].family not in without),
            without=without,
        )

    def element(self, dtype: DType) -> Element:
        if dtype is DType.BYTE:
            return Element.BYTE
        return Element.FLOAT16 if self.fp16 and dtype is not DType.WIDE else Element.FLOAT32
