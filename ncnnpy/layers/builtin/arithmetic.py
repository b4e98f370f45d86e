"""Arithmetic on each value of one blob, or on the matching values of several."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from ncnnpy.errors import ShapeError
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Operand, Tensor, apply
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Float, Floats, Int

_Binary = Callable[[Operand, Operand], Tensor]


def affine(x: Tensor, scale: float, shift: float = 0.0) -> Tensor:
    """x * scale + shift, in one call or none."""
    if shift:
        return x + shift if scale == 1 else x.apply(Fn.MUL_ADD, scale, shift)
    return x if scale == 1 else x * scale


def power(base: Operand, exponent: Operand) -> Tensor:
    """The usual exponents have cheaper and more exact forms."""
    if isinstance(base, Tensor) and not isinstance(exponent, Tensor):
        if exponent in (1, 2, 3):
            return reduce(Tensor.__mul__, [base] * int(exponent))
        if abs(exponent) == 0.5:
            return base.apply(Fn.SQRT if exponent > 0 else Fn.RSQRT)
    return apply(Fn.POW, base, exponent)


def _asinh(x: Tensor) -> Tensor:
    """Worked out for |x|, since the sum under the logarithm cancels for negative x."""
    return (x.apply(Fn.ABS) + x.apply(Fn.MUL_ADD, x, 1.0).apply(Fn.SQRT)).apply(Fn.LOG) * x.apply(Fn.SIGN)


def _cosh(x: Tensor) -> Tensor:
    rising = x.apply(Fn.EXP)
    return rising.apply(Fn.MUL_ADD, 0.5, 0.5 / rising)


_UNARY: dict[int, Fn | Callable[[Tensor], Tensor]] = {
    0: Fn.ABS,
    1: lambda x: -x,
    2: Fn.FLOOR,
    3: Fn.CEIL,
    4: lambda x: x * x,
    5: Fn.SQRT,
    6: Fn.RSQRT,
    7: Fn.EXP,
    8: Fn.LOG,
    9: Fn.SIN,
    10: Fn.COS,
    11: Fn.TAN,
    12: Fn.ASIN,
    13: Fn.ACOS,
    14: Fn.ATAN,
    15: lambda x: 1.0 / x,
    16: Fn.TANH,
    17: lambda x: x.apply(Fn.LOG) * math.log10(math.e),
    18: Fn.ROUND,
    19: Fn.TRUNC,
    20: Fn.SIGN,
    21: Fn.EXPM1,
    22: lambda x: (x.apply(Fn.EXPM1) - (-x).apply(Fn.EXPM1)) * 0.5,  # sinh
    23: _asinh,
    24: _cosh,
    25: lambda x: (x + x.apply(Fn.MUL_ADD, x, -1.0).apply(Fn.SQRT)).apply(Fn.LOG),  # acosh
    26: lambda x: (x.apply(Fn.LOG1P) - (-x).apply(Fn.LOG1P)) * 0.5,  # atanh
    27: Fn.LOG1P,
}


@builtin
class UnaryOp(Layer):
    """One of 28 functions of each value: signs, rounding, roots, logarithms and trigonometry."""

    op_type = Int(0, choices=tuple(_UNARY))

    def lower(self, x: Tensor) -> Tensor:
        function = _UNARY[self.op_type]
        return x.apply(function) if isinstance(function, Fn) else function(x)


def _log_add_exp(a: Operand, b: Operand) -> Tensor:
    larger = apply(Fn.MAX, a, b)
    return larger + (apply(Fn.MIN, a, b) - larger).apply(Fn.SOFTPLUS)


def _floor_divide(a: Operand, b: Operand) -> Tensor:
    return apply(Fn.DIV, a, b).apply(Fn.FLOOR)


def _remainder(a: Operand, b: Operand) -> Tensor:
    """IEEE's: what is left over from the nearest multiple of b."""
    return apply(Fn.SUB, a, apply(Fn.DIV, a, b).apply(Fn.ROUND) * b)


_BINARY: dict[int, _Binary] = {
    0: partial(apply, Fn.ADD),
    1: partial(apply, Fn.SUB),
    2: partial(apply, Fn.MUL),
    3: partial(apply, Fn.DIV),
    4: partial(apply, Fn.MAX),
    5: partial(apply, Fn.MIN),
    6: power,
    10: partial(apply, Fn.ATAN2),
    12: partial(apply, Fn.FMOD),
    14: _log_add_exp,
    15: _floor_divide,
    17: _remainder,
}
_SWAPPED = {7: 1, 8: 3, 9: 6, 11: 10, 13: 12, 16: 15, 18: 17}
"""Operations that are one of the above with the operands exchanged."""


def _aligned(x: Tensor, other: Tensor) -> Tensor:
    """`x` with the rank of `other`. Unlike in NumPy, outer axes match, except for a vector of another length."""
    if x.rank == 1 and x.shape[0] != other.shape[0]:
        return x.with_rank(other.rank)
    return x.reshape(*x.shape, *(1,) * (other.rank - x.rank))


@builtin
class BinaryOp(Layer):
    """One of 19 operations on two blobs, which are broadcast from their outer axes, or on a blob and a number."""

    op_type = Int(0, choices=sorted([*_BINARY, *_SWAPPED]))
    with_scalar = Flag(1)
    b = Float(2)

    def check(self) -> None:
        if not self.with_scalar and len(self.bottoms) < 2:
            raise self.error("it needs a second input blob, or with_scalar")

    def lower(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        a, b = (x, self.b) if y is None or self.with_scalar else (_aligned(x, y), _aligned(y, x))
        return _BINARY[_SWAPPED[self.op_type]](b, a) if self.op_type in _SWAPPED else _BINARY[self.op_type](a, b)


@builtin
class Eltwise(Layer):
    """The product, the weighted sum or the maximum of blobs of one shape."""

    op_type = Int(0, choices=range(3))
    coeffs = Floats(1)

    @property
    def _fn(self) -> Fn:
        return (Fn.MUL, Fn.ADD, Fn.MAX)[self.op_type]

    def check(self) -> None:
        if self._fn is Fn.ADD and 0 < len(self.coeffs) < len(self.bottoms):
            raise self.error(f"it has {len(self.coeffs)} coefficients for {len(self.bottoms)} input blobs")

    def lower(self, first: Tensor, second: Tensor, *more: Tensor) -> Tensor:
        terms = [first, second, *more]
        if any(_squeezed(x) != _squeezed(first) for x in terms):
            raise ShapeError("its inputs must have one shape")
        terms = [x.reshape(*first.shape) for x in terms]
        if self._fn is Fn.ADD and self.coeffs:
            terms = list(map(affine, terms, self.coeffs))
        return reduce(partial(apply, self._fn), terms)


def _squeezed(x: Tensor) -> list[int]:
    return [n for n in x.shape if n > 1]


@builtin
class Dropout(Layer):
    """x * scale: nothing is dropped outside training."""

    scale = Float(0, 1.0)

    def lower(self, x: Tensor) -> Tensor:
        return affine(x, self.scale)


@builtin
class Power(Layer):
    """x * scale + shift, to a power."""

    power = Float(0, 1.0)
    scale = Float(1, 1.0)
    shift = Float(2)

    def lower(self, x: Tensor) -> Tensor:
        return power(affine(x, self.scale, self.shift), self.power)


class _WithBase(Layer):
    """A base of -1 stands for e."""

    base = Float(0, -1.0)
    scale = Float(1, 1.0)
    shift = Float(2)

    def check(self) -> None:
        if self.base != -1 and not self.base > 0:
            raise self.error(f"base must be positive, or -1 for e, not {self.base}")

    @property
    def _log_base(self) -> float:
        return 1.0 if self.base == -1 else math.log(self.base)


@builtin
class Exp(_WithBase):
    """The base, by default e, to the power x * scale + shift."""

    def lower(self, x: Tensor) -> Tensor:
        return affine(x, self.scale * self._log_base, self.shift * self._log_base).apply(Fn.EXP)


@builtin
class Log(_WithBase):
    """The logarithm of x * scale + shift, by default the natural one."""

    def check(self) -> None:
        super().check()
        if self.base == 1:
            raise self.error("there is no logarithm to the base 1")

    def lower(self, x: Tensor) -> Tensor:
        return affine(affine(x, self.scale, self.shift).apply(Fn.LOG), 1 / self._log_base)
