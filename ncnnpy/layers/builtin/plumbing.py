"""Layers that compute nothing: inputs and copies."""

from __future__ import annotations

from collections.abc import Sequence

from ncnnpy.errors import InputError
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Int


@builtin
class Input(Layer):
    """A blob for the caller to feed. The shape is a hint, often missing and sometimes wrong."""

    w = Int(0)
    h = Int(1)
    d = Int(11)
    c = Int(2)

    @property
    def shape(self) -> tuple[int, ...] | None:
        lengths = tuple(n for n in (self.c, self.d, self.h, self.w) if n)
        return lengths if self.w and min(lengths) > 0 else None

    def lower(self) -> Tensor:
        raise InputError(f"input {self.tops[0]!r} is not fed")


@builtin
class Split(Layer):
    """One blob under several names."""

    takes_unset = True

    def lower(self, x: Tensor) -> Sequence[Tensor]:
        return [x] * len(self.tops)


@builtin
class Noop(Layer):
    """Its inputs, unchanged."""

    takes_unset = True

    def lower(self, *inputs: Tensor) -> Sequence[Tensor]:
        return inputs[: len(self.tops)]
