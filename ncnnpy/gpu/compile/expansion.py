"""Primitives that have no kernel of their own, or none for their size, rewritten into those that have."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.attention import has_kernel
from ncnnpy.gpu.kernels.decoding.rewriting import for_decoding
from ncnnpy.gpu.kernels.gemm.separable import fuse_separable
from ncnnpy.gpu.kernels.gemm.stem import fuse_stems
from ncnnpy.gpu.kernels.reduce import Spread
from ncnnpy.gpu.kernels.squeeze import fuse_squeezes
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

    graph = fuse_squeezes(for_decoding(graph, target), target).rewrite(rule)
    return fuse_stems(fuse_separable(graph, target), target)


def _expanded(node: Node, target: Target) -> Node | None:
    op, x = node.op, node.inputs[0]
    if isinstance(op, ops.Pad):
        return _pad(op, x)
    if isinstance(op, ops.Pool) and op.kernel == x.shape[2:] and op.before == (0, 0) and node.shape[2:] == (1, 1):
        return _reduce(x, op.reducer, [2, 3]) if x.dtype is node.dtype is DType.FLOAT else None
    if isinstance(op, ops.Attention) and not has_kernel(node.inputs, target):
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


def _first_stage(x: Node, axes: Sequence[int]) -> list[int]:
    """A long row is reduced in two stages, the first of which has many short rows. These are its axes, if any.

    Of a picture it keeps lines or columns apart rather than channels, which lie side by side.
    """
    longest = max(axes[-2:], key=x.shape.__getitem__)
    length = math.prod(x.shape[axis] for axis in axes)
    if length <= _LONG_ROW or x.shape[longest] in (1, length):
        return []
    return [longest] if x.shape[longest] ** 2 >= length else [axis for axis in axes if axis != longest]


def _wide(op: ops.Reduce, x: Node, axes: Sequence[int]) -> Node:
    return Node(op, (x,), tuple(1 if axis in axes else n for axis, n in enumerate(x.shape)), DType.WIDE)


def _reduce(x: Node, reducer: Reducer, axes: list[int]) -> Node:
    if first := _first_stage(x, [axis for axis in axes if x.shape[axis] > 1] or axes):
        x = _wide(ops.Reduce(reducer), x, first)
        reducer = Reducer.SUM if reducer is Reducer.SUM_OF_SQUARES else reducer
    return build.reduce(x, reducer, axes)


def _normalize(op: ops.Normalize, x: Node) -> Node:
    """The squares about the mean are those about each short row's mean, and those of the rows' means about the whole's.

    So the mean and the squares are found side by side, and no centred copy is stored.
    """
    axes = [axis for axis in op.axes if x.shape[axis] > 1]
    length, first = math.prod(x.shape[axis] for axis in axes), _first_stage(x, axes)
    squaring, mean = Spread() if op.centre else ops.Reduce(Reducer.SUM_OF_SQUARES), ops.Reduce(Reducer.MEAN)
    squares = _wide(ops.Reduce(Reducer.SUM), _wide(squaring, x, first), axes) if first else _wide(squaring, x, axes)
    if op.centre:
        means = _wide(mean, x, first) if first else x
        if first:
            squares = build.apply(Fn.MUL_ADD, _wide(squaring, means, axes), x.size // means.size, squares)
        x = build.apply(Fn.SUB, x, _wide(mean, means, axes))
    return build.apply(Fn.MUL, x, build.apply(Fn.RSQRT, build.apply(Fn.MUL_ADD, squares, 1 / length, op.eps)))
