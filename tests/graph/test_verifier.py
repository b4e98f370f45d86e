"""The verifier refuses each kind of broken node."""

from functools import reduce

import pytest

from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Fn, Scalar
from ncnnpy.graph.node import DType, Graph, Node
from ncnnpy.graph.passes.fusion import MAX_CALLS, MAX_OPERANDS, MAX_SCALARS
from tests.graph.verifier import verify

SHAPE = (1, 4, 3, 3)
X = Node(ops.Input("x"), (), SHAPE, DType.FLOAT)


def sum_of(terms):
    return ops.Map(reduce(lambda a, b: Call(Fn.ADD, (a, b)), terms))


@pytest.mark.parametrize(
    ("op", "operands", "shape", "message"),
    [
        (ops.Input("other"), 0, SHAPE, "no input of the graph"),
        (ops.Map(1), 1, SHAPE, "missing or unused"),
        (ops.Map(0), 1, (2, 4, 3, 3), "larger than its operands"),
        (ops.Map(Call(Fn.ADD, (0,))), 1, SHAPE, "wrong arguments"),
        (sum_of([0] * (MAX_CALLS + 2)), 1, SHAPE, "too many calls"),
        (sum_of([0, *map(Scalar, range(MAX_SCALARS + 1))]), 1, SHAPE, "too many scalars"),
        (sum_of(range(MAX_OPERANDS + 1)), MAX_OPERANDS + 1, SHAPE, "too many operands"),
        (ops.Fused(ops.Reshape(), 1, 0), 1, SHAPE, "cannot take an epilogue"),
        (ops.Reshape(), 1, (1, 35), "Reshape"),
        (ops.Transpose((0, 2, 1, 3)), 1, SHAPE, "Transpose"),
        (ops.Slice((0, 1, 0, 0), (1, 1, 1, 1)), 1, SHAPE, "Slice"),
        (ops.Concat(2), 2, (1, 8, 3, 3), "Concat"),
        (ops.Conv((1, 1), (1, 1), (0, 0), 1), 2, (1, 2, 1, 1), "Conv"),
        (ops.Softmax(4), 1, SHAPE, "Softmax"),
    ],
)
def test_a_wrong_shape_or_expression(op, operands, shape, message):
    with pytest.raises(AssertionError, match=message):
        verify(Graph((X,), (Node(op, (X,) * operands, shape, DType.FLOAT),)))


def test_a_view_with_another_dtype():
    with pytest.raises(AssertionError, match="dtype"):
        verify(Graph((X,), (Node(ops.Reshape(), (X,), (1, 36), DType.WIDE),)))
