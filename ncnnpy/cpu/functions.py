"""The element-wise functions in NumPy, on float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.expr import Call, Expr, Fn, Scalar, calls
from ncnnpy.graph.node import Shape


def _erf(x: Array) -> Any:
    """Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7. NumPy has no erf."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.copysign(1 - series * np.exp(-x * x), x)


def _relu(x: Array, out: Array | None = None) -> Any:
    """NumPy clips to two numbers three times as fast as it takes the maximum with one."""
    return x.clip(np.float32(0), np.float32(np.inf), out=out)


def _swish(x: Array, out: Array | None = None) -> Any:
    divisor = np.negative(x)
    np.exp(divisor, out=divisor)
    divisor += 1
    return np.divide(x, divisor, out=out)


def _hard_sigmoid(x: Array, slope: Array, offset: Array) -> Any:
    line = x * slope + offset
    return line.clip(np.float32(0), np.float32(1), out=line)


def _quantize(x: Array) -> Any:
    whole = np.trunc(x)
    return np.clip(whole + np.copysign(np.abs(x - whole) >= 0.5, x), -127, 127)


def _to_bf16(x: Array) -> Any:
    bits = x.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


FUNCTIONS: dict[Fn, Callable[..., Any]] = {
    Fn.ADD: np.add,
    Fn.SUB: np.subtract,
    Fn.MUL: np.multiply,
    Fn.DIV: np.divide,
    Fn.MAX: np.maximum,
    Fn.MIN: np.minimum,
    Fn.POW: np.power,
    Fn.ATAN2: np.arctan2,
    Fn.FMOD: np.fmod,
    Fn.LESS: lambda a, b: (a < b).astype(np.float32),
    Fn.EQUAL: lambda a, b: (a == b).astype(np.float32),
    Fn.SELECT: lambda a, b, c: np.where(a != 0, b, c),
    Fn.MUL_ADD: lambda a, b, c: a * b + c,
    Fn.CLAMP: np.clip,
    Fn.ABS: np.abs,
    Fn.SIGN: np.sign,
    Fn.FLOOR: np.floor,
    Fn.CEIL: np.ceil,
    Fn.TRUNC: np.trunc,
    Fn.ROUND: np.rint,
    Fn.QUANTIZE: _quantize,
    Fn.TO_FP16: lambda a: a.astype(np.float16).astype(np.float32),
    Fn.TO_BF16: _to_bf16,
    Fn.SQRT: np.sqrt,
    Fn.RSQRT: lambda a: 1 / np.sqrt(a),
    Fn.EXP: np.exp,
    Fn.EXPM1: np.expm1,
    Fn.LOG: np.log,
    Fn.LOG1P: np.log1p,
    Fn.SIN: np.sin,
    Fn.COS: np.cos,
    Fn.TAN: np.tan,
    Fn.ASIN: np.arcsin,
    Fn.ACOS: np.arccos,
    Fn.ATAN: np.arctan,
    Fn.TANH: np.tanh,
    Fn.ERF: _erf,
    Fn.RELU: _relu,
    Fn.LEAKY_RELU: lambda a, b: _relu(a) + a.clip(-np.inf, 0) * b,
    Fn.SIGMOID: lambda a: 1 / (1 + np.exp(-a)),
    Fn.HARD_SIGMOID: _hard_sigmoid,
    Fn.SWISH: _swish,
    Fn.SOFTPLUS: lambda a: np.maximum(a, 0) + np.log1p(np.exp(-np.abs(a))),
    Fn.GELU: lambda a: 0.5 * a * (1 + _erf(a * math.sqrt(0.5))),
    Fn.GELU_TANH: lambda a: 0.5 * a * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a * a * a))),
}


_TAKE_OUT = {Fn.ADD, Fn.SUB, Fn.MUL, Fn.DIV, Fn.CLAMP, Fn.RELU, Fn.SWISH}
"""The common functions that can write their result over their first argument."""


def compute(expr: Expr, shape: Shape, operands: Sequence[Array], own_first: bool = False) -> Array:
    """A value that nothing reads any more is overwritten, since fresh memory costs more than most of the functions.

    That goes for operand 0 too if the caller gives it up, with `own_first`.
    """
    results: dict[Call, Array] = {}
    last_reader = {arg: call for call in calls(expr) for arg in call.args}

    def value(arg: Expr) -> Any:
        if isinstance(arg, Call):
            return results[arg]
        return np.full(1, arg.value, np.float32) if isinstance(arg, Scalar) else operands[arg]

    for call in calls(expr):
        first, args = call.args[0], [value(arg) for arg in call.args]
        spent = (isinstance(first, Call) or (own_first and first == 0)) and last_reader[first] == call
        in_place = spent and call.fn in _TAKE_OUT and args[0].shape == shape
        results[call] = FUNCTIONS[call.fn](*args, out=args[0]) if in_place else FUNCTIONS[call.fn](*args)
    return np.asarray(value(expr))
