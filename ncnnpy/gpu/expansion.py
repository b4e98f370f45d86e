"""Primitives that have no kernel of their own, or none for their size, rewritten into those that have."""

from __future__ import annotations

import math

from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, Private, origin
from ncnnpy.graph.ops import Reducer

_LONG_ROW = 1 << 14
"""One workgroup takes a whole row, which for rows longer than this would leave most of the device idle."""


def expand(graph: Graph) -> Graph:
    def rule(node: Node, _: Private) -> Node | None:
        op = node.op
        if not isinstance(op, (ops.Pad, ops.Attention, ops.Reduce, ops.Normalize)):
            return None
        with origin(*node.layers):
            if isinstance(op, ops.Pad):
                return _pad(op, node.inputs[0])
            if isinstance(op, ops.Attention):
                result = _attention(op, *node.inputs)
            elif isinstance(op, ops.Reduce):
                result = _reduce(node.inputs[0], op.reducer, [i for i, n in enumerate(node.shape) if n == 1])
            elif math.prod(node.shape[axis] for axis in op.axes) > _LONG_ROW:
                result = _normalize(op, node.inputs[0])
            else:
                return None
            return build.cast(result, node.dtype)

    return graph.rewrite(rule)


def _pad(op: ops.Pad, x: Node) -> Node:
    """As a Concat, so that the operand is made in place and only the border is written."""
    dtype = x.dtype
    for axis, widths in reversed(list(enumerate(op.widths))):
        before, after = (
            [build.full((*x.shape[:axis], n, *x.shape[axis + 1 :]), op.value)] if n else [] for n in widths
        )
        if before or after:
            joined = build.concat([*before, x, *after], axis)
            x = Node(joined.op, joined.inputs, joined.shape, dtype)
    return x


def _attention(op: ops.Attention, q: Node, k: Node, v: Node, mask: Node | None = None) -> Node:
    batch, heads, length, _ = q.shape
    shared = k.shape[1]

    def by_group(x: Node) -> Node:
        return build.reshape(
            x, (x.shape[0], *((shared, x.shape[1] // shared) if x.shape[1] > 1 else (1, 1)), *x.shape[2:])
        )

    scores = build.matmul(by_group(q), build.transpose(by_group(k), (0, 1, 2, 4, 3)))
    scores = (
        build.apply(Fn.MUL, scores, op.scale)
        if mask is None
        else build.apply(Fn.MUL_ADD, scores, op.scale, by_group(mask))
    )
    shares = Node(ops.Softmax(4), (build.cast(scores, DType.WIDE),), scores.shape, q.dtype)
    return build.reshape(build.matmul(shares, by_group(v)), (batch, heads, length, v.shape[3]))


def _reduce(x: Node, reducer: Reducer, axes: list[int]) -> Node:
    """A long row is reduced in two stages, the first of which has many short rows."""
    longest = max(axes, key=x.shape.__getitem__)
    length = math.prod(x.shape[axis] for axis in axes)
    if length > _LONG_ROW and length > x.shape[longest]:
        first = [longest] if x.shape[longest] ** 2 >= length else [axis for axis in axes if axis != longest]
        partial = build.reduce(x, reducer, first)
        x = Node(partial.op, partial.inputs, partial.shape, DType.WIDE)
        reducer = Reducer.SUM if reducer is Reducer.SUM_OF_SQUARES else reducer
    result = build.reduce(x, reducer, axes)
    return result


def _normalize(op: ops.Normalize, x: Node) -> Node:
    def statistic(values: Node, reducer: Reducer) -> Node:
        result = _reduce(values, reducer, list(op.axes))
        return Node(result.op, result.inputs, result.shape, DType.WIDE)

    centred = build.apply(Fn.SUB, x, statistic(x, Reducer.MEAN)) if op.centre else x
    length = math.prod(x.shape[axis] for axis in op.axes)
    variance = build.apply(Fn.MUL_ADD, statistic(centred, Reducer.SUM_OF_SQUARES), 1 / length, op.eps)
    return build.apply(Fn.MUL, centred, build.apply(Fn.RSQRT, variance))
