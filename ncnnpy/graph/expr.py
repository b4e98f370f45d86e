"""Element-wise expressions: the body of a `Map`, and the epilogue of any other primitive."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple, TypeAlias


class Fn(IntEnum):
    """The element-wise functions. The numbers are the shaders' opcodes."""

    ADD = 1
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MAX = auto()
    MIN = auto()
    POW = auto()
    ATAN2 = auto()
    FMOD = auto()  # with the sign of the dividend
    LESS = auto()  # 1 or 0
    EQUAL = auto()
    SELECT = auto()  # b where a is not 0, else c
    MUL_ADD = auto()  # a * b + c
    CLAMP = auto()  # a, kept between b and c
    ABS = auto()
    SIGN = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND = auto()  # halves go to the even neighbour
    QUANTIZE = auto()  # halves go away from zero; kept within +-127
    TO_FP16 = auto()  # the nearest fp16 value
    TO_BF16 = auto()  # the nearest bf16 value
    SQRT = auto()
    RSQRT = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    TANH = auto()
    ERF = auto()
    RELU = auto()
    LEAKY_RELU = auto()  # a where it is positive, else a * b
    SIGMOID = auto()
    HARD_SIGMOID = auto()  # a * b + c, kept between 0 and 1
    SWISH = auto()
    SOFTPLUS = auto()
    GELU = auto()
    GELU_TANH = auto()


class Scalar(NamedTuple):
    value: float


class Call(NamedTuple):
    fn: Fn
    args: tuple[Expr, ...]


Expr: TypeAlias = "Call | Scalar | int"
"""A call, a number, or the index of one of the node's operands. `0` alone is a copy."""


def substitute(expr: Expr, operands: Sequence[Expr]) -> Expr:
    """`expr` with each operand `i` replaced by `operands[i]`."""
    if isinstance(expr, Call):
        return Call(expr.fn, tuple(substitute(arg, operands) for arg in expr.args))
    return expr if isinstance(expr, Scalar) else operands[expr]


@lru_cache(maxsize=4096)
def calls(expr: Expr) -> tuple[Call, ...]:
    """The distinct calls in `expr`, each after those that it uses."""
    if not isinstance(expr, Call):
        return ()
    return (*dict.fromkeys(call for arg in expr.args for call in calls(arg)), expr)


@lru_cache(maxsize=4096)
def scalars(expr: Expr) -> tuple[Scalar, ...]:
    """The distinct numbers in `expr`."""
    return tuple(dict.fromkeys(arg for call in calls(expr) for arg in call.args if isinstance(arg, Scalar)))
