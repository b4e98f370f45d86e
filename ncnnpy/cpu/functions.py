"""The element-wise functions in NumPy, on float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.expr import Call, Expr, Fn, Scalar, calls


def _erf(x: Array) -> Any:
    """Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7. NumPy has no erf."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.copysign(1 - series * np.exp(-x * x), x)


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
    Fn.RELU: lambda a: np.maximum(a, 0),
    Fn.LEAKY_RELU: lambda a, b: np.maximum(a, 0) + np.minimum(a, 0) * b,
    Fn.SIGMOID: lambda a: 1 / (1 + np.exp(-a)),
    Fn.HARD_SIGMOID: lambda a, b, c: np.clip(a * b + c, 0, 1),
    Fn.SWISH: lambda a: a / (1 + np.exp(-a)),
    Fn.SOFTPLUS: lambda a: np.maximum(a, 0) + np.log1p(np.exp(-np.abs(a))),
    Fn.GELU: lambda a: 0.5 * a * (1 + _erf(a * math.sqrt(0.5))),
    Fn.GELU_TANH: lambda a: 0.5 * a * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a * a * a))),
}


def compute(expr: Expr, operands: Sequence[Array]) -> Array:
    results: dict[Call, Array] = {}

    def value(arg: Expr) -> Any:
        if isinstance(arg, Call):
            return results[arg]
        return np.full(1, arg.value, np.float32) if isinstance(arg, Scalar) else operands[arg]

    for call in calls(expr):
        results[call] = FUNCTIONS[call.fn](*map(value, call.args))
    return np.asarray(value(expr))
