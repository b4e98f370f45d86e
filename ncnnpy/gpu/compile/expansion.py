"""Primitives that have no kernel of their own, or none for their size, rewritten into those that have."""

from __future__ import annotations

import math

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.attention import keys_at_once
from ncnnpy.gpu.kernels.gemm.separable import fuse_separable
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, Private, origin
from ncnnpy.graph.ops import Reducer

_LONG_ROW = 1 << 14
"""One workgroup takes a whole row, which for rows longer than this would leave most of the device idle."""


def expand(graph: Graph, target: Target) -> Graph:
    def rule(node: Node, _: Private) -> Node | None:
        if not isinstance(node.op, (ops.Pad, ops.Pool, ops.Attention, ops.Reduce, ops.Normalize)):
            return None
        with origin(*node.layers):
            result = _expanded(node, target)
            return result and build.cast(result, node.dtype)

    return fuse_separable(graph.rewrite(rule), target)


def _expanded(node: Node, target: Target) -> Node | None:
    op, x = node.op, node.inputs[0]
    if isinstance(op, ops.Pad):
        return _pad(op, x)
    if isinstance(op, ops.Pool) and op.kernel == x.shape[2:] and op.before == (0, 0) and node.shape[2:] == (1, 1):
        return _reduce(x, op.reducer, [2, 3]) if x.dtype is node.dtype is DType.FLOAT else None
    if isinstance(op, ops.Attention) and not keys_at_once(node.inputs, target):
        return _attention(op, *node.inputs)
    if isinstance(op, ops.Reduce):
        return _reduce(x, op.reducer, [axis for axis, n in enumerate(node.shape) if n == 1])
    if isinstance(op, ops.Normalize) and math.prod(node.shape[axis] for axis in op.axes) > _LONG_ROW:
        return _normalize(op, x)
    return None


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
    return build.reduce(x, reducer, axes)


def _normalize(op: ops.Normalize, x: Node) -> Node:
    def statistic(values: Node, reducer: Reducer) -> Node:
        result = _reduce(values, reducer, list(op.axes))
        return Node(result.op, result.inputs, result.shape, DType.WIDE)

    centred = build.apply(Fn.SUB, x, statistic(x, Reducer.MEAN)) if op.centre else x
    length = math.prod(x.shape[axis] for axis in op.axes)
    variance = build.apply(Fn.MUL_ADD, statistic(centred, Reducer.SUM_OF_SQUARES), 1 / length, op.eps)
    return build.apply(Fn.MUL, centred, build.apply(Fn.RSQRT, variance))
