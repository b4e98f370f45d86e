"""Shape expressions, against the wheel and against values worked out on paper."""

import numpy as np
import pytest

from ncnnpy.errors import ShapeError
from ncnnpy.layers.common.expression import check, evaluate
from tests.layers.builtin.sweeps import CPU, one_layer

REAL = [f"{prefix}{name}{suffix}" for name in ("sin", "cos", "tan") for prefix in ("", "a") for suffix in ("", "h")]
UNARY = [*REAL, "abs", "neg", "sign", "square", "sqrt", "rsqrt", "reciprocal", "exp", "log", "log10", "erf"]
BINARY = ["+", "-", "*", "/", "//", "max", "min", "pow", "fmod", "remainder", "atan2", "logaddexp"]


@pytest.mark.parametrize(
    "term",
    [
        *(f"{name}({1.7 if name == 'acosh' else 0.7})" for name in UNARY),
        *(f"{name}({a})" for name in ("trunc", "ceil", "floor", "round") for a in (2.5, -2.5, 3)),
        *(f"{name}({a},2)" for name in BINARY for a in (-7, 3.5)),
        *(f"{name}(6,3)" for name in ("and", "or", "xor", "lshift", "rshift")),
        "*(10,0.7)",
        "3x",
    ],
)
def test_functions_match_the_wheel(term):
    """The value shows in the length of a crop."""
    x = np.zeros(4000, np.float32)
    one_layer("Crop", x, starts_expr="0", ends_expr=f"+(1000,*(50,{term}))", axes_expr="0").check(CPU)


def test_lengths_come_in_the_order_written():
    assert evaluate("-1,*(0h,2),+(1c,2),0c,1d,1n", [(3, 5), (7, 4, 2, 6)]) == [-1, 6, 9, 1, 4, 1]


def test_deep_nesting_needs_no_recursion():
    assert evaluate("neg(" * 1000 + "0w" + ")" * 1000, [(5,)]) == [5]


@pytest.mark.parametrize("text", ["", "()", "+(1)", "open(1)", "nan", "neg(" * 5000 + "1"])
def test_malformed(text):
    with pytest.raises(ValueError, match="expression"):
        check(text)


@pytest.mark.parametrize(
    "text", ["//(1,0)", "/(1,0)", "sqrt(-1)", "1w", "1e99", "pow(9,999)", "lshift(1,2000000000)", "and(1.5,1)"]
)
def test_no_value(text):
    check(text)
    with pytest.raises(ShapeError, match="has no value"):
        evaluate(text, [(5,)])
