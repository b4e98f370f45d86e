"""Activations: functions of each value on its own."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ncnnpy.format.weights import Weight
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Tensor, where
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.builtin.arithmetic import affine
from ncnnpy.layers.common.axes import axis_of, per_row
from ncnnpy.layers.params import Flag, Float, Int

_LARGEST = float(np.finfo(np.float32).max)


@builtin
class ReLU(Layer):
    """x where it is positive, else x * slope."""

    slope = Float(0)

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.LEAKY_RELU, self.slope) if self.slope else x.apply(Fn.RELU)


@builtin
class PReLU(Layer):
    """x where it is positive, else x times a learned slope: one for each channel, or one for all."""

    num_slope = Int(0, least=1)

    def stored(self) -> Iterable[Weight]:
        yield Weight("slope", (self.num_slope,), typical=(0.05, 0.3))

    def lower(self, x: Tensor) -> Tensor:
        if self.num_slope == 1:
            return x.apply(Fn.LEAKY_RELU, float(self.arrays["slope"][0]))
        return x.apply(Fn.LEAKY_RELU, per_row(self.weight("slope"), x))


@builtin
class Clip(Layer):
    """x, kept between min and max."""

    min = Float(0, -_LARGEST)
    max = Float(1, _LARGEST)

    def lower(self, x: Tensor) -> Tensor:
        # Where the bounds cross, the upper one wins.
        return x.apply(Fn.CLAMP, min(self.min, self.max), self.max)


@builtin
class AbsVal(Layer):
    """The absolute value."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.ABS)


@builtin
class Threshold(Layer):
    """1 where x is above the threshold, else 0."""

    threshold = Float(0)

    def lower(self, x: Tensor) -> Tensor:
        return x > self.threshold


@builtin
class Shrink(Layer):
    """0 within lambd of zero; elsewhere x, moved towards zero by bias."""

    bias = Float(0)
    lambd = Float(1, 0.5)

    def lower(self, x: Tensor) -> Tensor:
        return where(x < -self.lambd, x + self.bias, where(x > self.lambd, x - self.bias, 0.0))


@builtin
class Sigmoid(Layer):
    """1 / (1 + exp(-x))."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.SIGMOID)


@builtin
class HardSigmoid(Layer):
    """x * alpha + beta, kept between 0 and 1."""

    alpha = Float(0, 0.2)
    beta = Float(1, 0.5)

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.HARD_SIGMOID, self.alpha, self.beta)


@builtin
class Swish(Layer):
    """x * sigmoid(x), also known as SiLU."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.SWISH)


@builtin
class HardSwish(HardSigmoid):
    """x times its HardSigmoid."""

    def lower(self, x: Tensor) -> Tensor:
        return x * super().lower(x)


@builtin
class GLU(Layer):
    """The first half of an axis, gated by the sigmoid of the second."""

    axis = Int(0)

    def lower(self, x: Tensor) -> Tensor:
        axis = axis_of(x, self.axis)
        half = x.shape[axis] // 2
        return x.slice(axis, 0, half) * x.slice(axis, half, 2 * half).apply(Fn.SIGMOID)


@builtin
class TanH(Layer):
    """The hyperbolic tangent."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.TANH)


@builtin
class Softplus(Layer):
    """log(1 + exp(x))."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.SOFTPLUS)


@builtin
class BNLL(Softplus):
    """Softplus, under its name in Caffe."""


@builtin
class Mish(Layer):
    """x * tanh(softplus(x))."""

    def lower(self, x: Tensor) -> Tensor:
        return x * x.apply(Fn.SOFTPLUS).apply(Fn.TANH)


@builtin
class Erf(Layer):
    """The error function."""

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.ERF)


@builtin
class GELU(Layer):
    """x times the normal distribution function of x, or an approximation of that with tanh."""

    fast_gelu = Flag(0)

    def lower(self, x: Tensor) -> Tensor:
        return x.apply(Fn.GELU_TANH if self.fast_gelu else Fn.GELU)


def _exponential_below_zero(x: Tensor, alpha: float, rate: float = 1.0) -> Tensor:
    return where(x < 0.0, affine(affine(x, rate).apply(Fn.EXPM1), alpha), x)


@builtin
class ELU(Layer):
    """x where it is positive, else alpha * (exp(x) - 1)."""

    alpha = Float(0, 0.1)

    def lower(self, x: Tensor) -> Tensor:
        return _exponential_below_zero(x, self.alpha)


@builtin
class CELU(Layer):
    """x where it is positive, else alpha * (exp(x / alpha) - 1)."""

    alpha = Float(0, 1.0)

    def lower(self, x: Tensor) -> Tensor:
        return _exponential_below_zero(x, self.alpha, 1 / self.alpha) if self.alpha else x.apply(Fn.RELU)


@builtin
class SELU(Layer):
    """ELU, times lambda."""

    alpha = Float(0, 1.67326324)
    lambda_ = Float(1, 1.050700987)

    def lower(self, x: Tensor) -> Tensor:
        return affine(_exponential_below_zero(x, self.alpha), self.lambda_)
