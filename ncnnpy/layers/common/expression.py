"""Shape expressions: a list of lengths in prefix form, such as `-1,*(0h,2),+(1c,2)`.

`1c` is the length of axis c of the layer's input 1. Numbers are 32-bit integers or float32, as in C.
Each function has a fixed number of arguments, so brackets say nothing, and a stack does without recursion.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.common.axes import lengths, refuse_callers_batch

_MAX_TOKENS = 1024
_REFERENCE = re.compile(r"[0-9][whdcn]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
"""As in ncnn, whatever follows the digits in a term is ignored."""


class _Function(NamedTuple):
    arity: int
    compute: Callable[..., Any]


def _divide(a: float, b: float) -> float:
    """Integers round towards zero, and floats down."""
    return int(a / b) if isinstance(a, int) and isinstance(b, int) else float(math.floor(_narrow(a / b)))


def _shift(shift: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda a, b: shift(a, min(b, 32))


def _real(name: str) -> _Function:
    return _Function(1, getattr(math, name))


FUNCTIONS = {
    "+": _Function(2, operator.add),
    "-": _Function(2, operator.sub),
    "*": _Function(2, operator.mul),
    "/": _Function(2, operator.truediv),
    "//": _Function(2, _divide),
    "max": _Function(2, max),
    "min": _Function(2, min),
    "pow": _Function(2, math.pow),
    "fmod": _Function(2, math.fmod),
    "remainder": _Function(2, lambda a, b: float(a % b)),
    "atan2": _Function(2, math.atan2),
    "logaddexp": _Function(2, lambda a, b: math.log(math.exp(a) + math.exp(b))),
    "and": _Function(2, operator.and_),
    "or": _Function(2, operator.or_),
    "xor": _Function(2, operator.xor),
    "lshift": _Function(2, _shift(operator.lshift)),
    "rshift": _Function(2, _shift(operator.rshift)),
    "abs": _Function(1, abs),
    "neg": _Function(1, operator.neg),
    "sign": _Function(1, lambda a: type(a)((a > 0) - (a < 0))),
    "square": _Function(1, lambda a: a * a),
    "round": _Function(1, lambda a: int(a + math.copysign(0.5, a))),
    "reciprocal": _Function(1, lambda a: 1 / a),
    "rsqrt": _Function(1, lambda a: 1 / math.sqrt(a)),
    **{name: _real(name) for name in ("trunc", "ceil", "floor", "sqrt", "exp", "log", "log10", "erf")},
    **{name: _real(name) for base in ("sin", "cos", "tan") for name in (base, f"a{base}", f"{base}h", f"a{base}h")},
}


def check(text: str) -> None:
    """Raise ValueError unless `text` is a well-formed list."""
    _tokens(text)


def check_in(layer: Layer, text: str) -> None:
    """`check` for a layer's parameter, so that the error names the layer."""
    try:
        check(text)
    except ValueError as error:
        raise layer.error(str(error)) from error


def evaluate(text: str, shapes: Sequence[Shape], batches: Sequence[int] = ()) -> list[int]:
    """The values of a checked list, in the order written, for inputs of these shapes. Raises ShapeError."""
    stack: list[float] = []
    try:
        for token in reversed(_tokens(text)):
            if function := FUNCTIONS.get(token):
                stack.append(_narrow(function.compute(*(stack.pop() for _ in range(function.arity)))))
            elif _REFERENCE.fullmatch(token):
                stack.append(_length(int(token[0]), token[1], shapes, batches))
            elif digits := _NUMBER.match(token):
                number = float(digits[0])
                stack.append(int(number) if number.is_integer() and abs(number) < 2**31 else _narrow(number))
        return [int(_narrow(int(value))) for value in reversed(stack)]
    except (ArithmeticError, ValueError, TypeError) as error:
        raise ShapeError(f"the expression {text!r} has no value: {error}") from error


def evaluate_on(text: str, inputs: Sequence[Tensor]) -> list[int]:
    """`evaluate` for a layer's inputs, whose batches `0n` and the like refer to."""
    if re.search(r"[0-9]n", text):
        for x in inputs:
            refuse_callers_batch(x)
    return evaluate(text, [x.shape for x in inputs], [x.batch for x in inputs])


def _tokens(text: str) -> list[str]:
    tokens = re.findall(r"[^(),\s]+", text)
    if not 0 < len(tokens) <= _MAX_TOKENS:
        raise ValueError(f"an expression has 1 to {_MAX_TOKENS} terms, not {len(tokens)}")
    values = 0
    for token in reversed(tokens):
        if token in FUNCTIONS:
            values -= FUNCTIONS[token].arity
        elif not (_REFERENCE.fullmatch(token) or _NUMBER.match(token)):
            raise ValueError(f"the expression {text!r} has the unknown term {token!r}")
        if values < 0:
            raise ValueError(f"in the expression {text!r}, {token!r} lacks an argument")
        values += 1
    return tokens


def _length(index: int, axis: str, shapes: Sequence[Shape], batches: Sequence[int]) -> int:
    if index >= len(shapes):
        raise ValueError(f"the layer has no input {index}")
    if axis == "n":
        return batches[index] if batches else 1
    return lengths(shapes[index])[axis]


def _narrow(value: float) -> float:
    """`value` as C would hold it. Rounding to float32 decides on which side of a whole number a product falls."""
    if not isinstance(value, int):
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    if not -(2**31) <= value < 2**31:
        raise OverflowError(f"{value} does not fit in 32 bits")
    return value
