"""Layers that scale and shift each channel by learned numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ncnnpy.format.weights import Weight
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Tensor, where
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.axes import UNSET, per_channel, per_row
from ncnnpy.layers.params import Flag, Float, Int

NEAR_ONE = (0.8, 1.2)
"""The range of seeded scales and variances."""


@builtin
class BatchNorm(Layer):
    """Each channel, standardised by its stored mean and variance, then scaled and shifted."""

    channels = Int(0, least=1)
    eps = Float(1)

    def stored(self) -> Iterable[Weight]:
        yield Weight("slope", (self.channels,), typical=NEAR_ONE)
        yield Weight("mean", (self.channels,))
        yield Weight("variance", (self.channels,), typical=NEAR_ONE)
        yield Weight("bias", (self.channels,))

    def lower(self, x: Tensor) -> Tensor:
        deviation = (self.weight("variance") + self.eps).apply(Fn.SQRT)
        # A channel that never varied gets the deviation that ncnn gives it.
        scale = self.weight("slope") / where(deviation, deviation, 1e-4)
        shift = self.weight("bias") - self.weight("mean") * scale
        return x.apply(Fn.MUL_ADD, per_row(scale, x), per_row(shift, x))


@builtin
class Scale(Layer):
    """Each channel times a factor, stored or from a second input, plus an optional bias."""

    scale_data_size = Int(0)
    bias_term = Flag(1)

    def check(self) -> None:
        dynamic = self.scale_data_size == UNSET
        if dynamic != (len(self.bottoms) == 2):
            raise self.error(f"it takes a second input blob if scale_data_size is {UNSET}, and only then")
        if dynamic and self.bias_term:
            raise self.error("it cannot store a bias for factors that come from an input")

    def stored(self) -> Iterable[Weight]:
        if self.scale_data_size != UNSET:
            yield Weight("scale", (self.scale_data_size,), typical=NEAR_ONE)
        if self.bias_term:
            yield Weight("bias", (self.scale_data_size,))

    def lower(self, x: Tensor, factors: Tensor | None = None) -> Tensor | Sequence[Tensor]:
        if factors is not None:
            # ncnn works in place, so that the factors may come out again as a second blob.
            return x * per_row(factors, x), factors
        scale = per_row(self.weight("scale"), x)
        return x.apply(Fn.MUL_ADD, scale, per_row(self.weight("bias"), x)) if self.bias_term else x * scale


@builtin
class Bias(Layer):
    """Each channel plus a stored number."""

    bias_data_size = Int(0, least=1)

    def stored(self) -> Iterable[Weight]:
        yield Weight("bias", (self.bias_data_size,))

    def lower(self, x: Tensor) -> Tensor:
        return x + per_channel(self.weight("bias"), x)
