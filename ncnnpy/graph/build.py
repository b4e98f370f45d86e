"""Constructors for nodes. Each works out the result's shape, and refuses operands that do not fit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Expr, Fn, Scalar
from ncnnpy.graph.node import DType, Node, Shape, constant

COPY = ops.Map(0)

MAX_ELEMENTS = 2**31 - 1
"""In one tensor. Shaders count in 32 bits."""


class BatchError(ShapeError):
    """The samples of a batch cannot share this primitive, though each could run alone."""


def check_size(*shape: int) -> None:
    """Refuse a tensor that is too large. Layers call this only before they work out a table for one."""
    if math.prod(shape) > MAX_ELEMENTS:
        raise ShapeError(f"a tensor of shape {shape} is too large: the limit is {MAX_ELEMENTS:,} values")


def sized(shape: Shape) -> Shape:
    """The shape of a node that can be larger than its operands, once it is seen to be within the limit."""
    if math.prod(shape) > MAX_ELEMENTS:
        check_size(*shape[1:])
        raise BatchError(f"a batch of {shape[0]} tensors of shape {shape[1:]} is too large")
    return shape


def result_dtype(inputs: Iterable[Node]) -> DType:
    return DType.WIDE if any(x.dtype is DType.WIDE for x in inputs) else DType.FLOAT


def _sum_dtype(x: Node) -> DType:
    """Sums of products of int8 values outgrow fp16."""
    return DType.FLOAT if x.dtype is DType.FLOAT else DType.WIDE


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    first = shapes[0]
    if all(shape == first for shape in shapes):
        return first
    result = tuple(map(max, zip(*shapes, strict=False)))
    if any(len(s) != len(first) or any(a not in (1, b) for a, b in zip(s, result, strict=True)) for s in shapes):
        batched = any(shape[0] > 1 for shape in shapes)
        shown = " and ".join(str(shape if batched else shape[1:]) for shape in shapes)
        raise ShapeError(f"shapes {shown} do not broadcast")
    return sized(result)


def apply(fn: Fn, *args: Node | float) -> Node:
    inputs = tuple(dict.fromkeys(arg for arg in args if isinstance(arg, Node)))
    operands: list[Expr] = [inputs.index(arg) if isinstance(arg, Node) else Scalar(float(arg)) for arg in args]
    dtype = DType.INT8 if fn is Fn.QUANTIZE else result_dtype(inputs)
    return Node(ops.Map(Call(fn, tuple(operands))), inputs, broadcast_shape([x.shape for x in inputs]), dtype)


def cast(x: Node, dtype: DType) -> Node:
    """`x` stored as `dtype`. The cast moves up to where the values are made, so that they are not rounded first."""
    if x.dtype is dtype:
        return x
    if x.op == COPY and x.inputs[0].dtype is dtype and type(x.inputs[0].op) is not ops.Input:
        return x.inputs[0]
    if isinstance(x.op, (ops.Map, ops.Constant)):
        return Node(x.op, x.inputs, x.shape, dtype, x.layers)
    if dtype is DType.WIDE and isinstance(x.op, (ops.View, ops.Concat, ops.Pad)):
        return Node(x.op, tuple(cast(operand, dtype) for operand in x.inputs), x.shape, dtype, x.layers)
    return Node(COPY, (x,), x.shape, dtype)


def reshape(x: Node, shape: Shape) -> Node:
    if math.prod(shape) != x.size or min(shape) < 1:
        raise ShapeError(f"{x.shape[1:]} cannot be reshaped to {shape[1:]}")
    if type(x.op) is ops.Reshape and shape != x.shape:
        x = x.inputs[0]
    return x if shape == x.shape else Node(ops.Reshape(), (x,), shape, x.dtype)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    if sorted(axes) != list(range(len(x.shape))):
        raise ShapeError(f"{x.shape[1:]} has not the {len(axes) - 1} axes that are to be permuted")
    if isinstance(x.op, ops.Transpose):
        axes, x = [x.op.axes[axis] for axis in axes], x.inputs[0]
    if list(axes) == sorted(axes):
        return x
    return Node(ops.Transpose(tuple(axes)), (x,), tuple(x.shape[axis] for axis in axes), x.dtype)


def select(x: Node, ranges: Sequence[range]) -> Node:
    """The elements of `x` at one range of positions for each axis."""
    shape = tuple(map(len, ranges))
    if 0 in shape:
        raise ShapeError(f"nothing is left of {x.shape[1:]}: it is too small")
    if all(r == range(n) for r, n in zip(ranges, x.shape, strict=True)):
        return x
    steps = tuple(r.step if len(r) > 1 else 1 for r in ranges)
    return Node(ops.Slice(tuple(r.start for r in ranges), steps), (x,), shape, x.dtype)


def broadcast(x: Node, shape: Shape) -> Node:
    if broadcast_shape([x.shape, shape]) != shape:
        raise ShapeError(f"{x.shape[1:]} does not broadcast to {shape[1:]}")
    steps = tuple(int(a == b) for a, b in zip(x.shape, shape, strict=True))
    return x if shape == x.shape else Node(ops.Slice((0,) * len(shape), steps), (x,), shape, x.dtype)


def full(shape: Shape, value: float) -> Node:
    return broadcast(constant(np.full((1,) * len(shape), value, np.float32)), shape)


def concat(parts: Sequence[Node], axis: int) -> Node:
    first = parts[0].shape
    if any(len(x.shape) != len(first) or _without(x.shape, axis) != _without(first, axis) for x in parts):
        raise ShapeError(f"shapes {' and '.join(str(x.shape[1:]) for x in parts)} cannot be joined on axis {axis - 1}")
    if len(parts) == 1:
        return parts[0]
    dtype = DType.INT8 if all(x.dtype is DType.INT8 for x in parts) else result_dtype(parts)
    shape = _with(first, axis, sum(x.shape[axis] for x in parts))
    return Node(ops.Concat(axis), tuple(parts), sized(shape), dtype)


def pad(x: Node, widths: Sequence[ops.Pair], value: float) -> Node:
    if min(map(min, widths)) < 0:
        raise ShapeError(f"a border cannot be negative: {tuple(widths[1:])}")
    shape = tuple(n + before + after for n, (before, after) in zip(x.shape, widths, strict=True))
    return x if shape == x.shape else Node(ops.Pad(tuple(widths), float(value)), (x,), sized(shape), x.dtype)


def gather(x: Node, index: Node, axis: int) -> Node:
    (batch,) = broadcast_shape([x.shape[:1], index.shape[:1]])
    shape = (batch, *_with(x.shape, axis, index.shape[1])[1:])
    return Node(ops.Gather(axis), (x, cast(index, DType.WIDE)), sized(shape), x.dtype)


def _windows(x: Node, extent: Sequence[int], stride: ops.Pair, pads: Sequence[ops.Pair]) -> Shape:
    """How many windows fit down and across a padded picture."""
    padded = [n + before + after for n, (before, after) in zip(x.shape[2:], pads, strict=True)]
    sized((*x.shape[:2], *padded))
    room = [n - e for n, e in zip(padded, extent, strict=True)]
    if min(room) < 0:
        raise ShapeError(f"{x.shape[3]}x{x.shape[2]} is too small for a {extent[1]}x{extent[0]} window")
    return tuple(r // s + 1 for r, s in zip(room, stride, strict=True))


def conv(x: Node, weights: Node, stride: ops.Pair, dilation: ops.Pair, pads: Sequence[ops.Pair], groups: int) -> Node:
    outputs, channels, *kernel = weights.shape
    if x.shape[1] != channels * groups:
        raise ShapeError(f"it takes {channels * groups} channels, not {x.shape[1]}")
    if outputs % groups:
        raise ShapeError(f"{outputs} output channels do not divide into {groups} groups")
    size = _windows(x, [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)], stride, pads)
    op = ops.Conv(stride, dilation, (pads[0][0], pads[1][0]), groups)
    return Node(op, (x, weights), sized((x.shape[0], outputs, *size)), _sum_dtype(x))


def pool(x: Node, reducer: ops.Reducer, kernel: ops.Pair, stride: ops.Pair, pads: Sequence[ops.Pair]) -> Node:
    op = ops.Pool(reducer, kernel, stride, (pads[0][0], pads[1][0]))
    dtype = {ops.Reducer.MAX: x.dtype, ops.Reducer.SUM_OF_SQUARES: DType.WIDE}.get(reducer, result_dtype([x]))
    return Node(op, (x,), (*x.shape[:2], *_windows(x, kernel, stride, pads)), dtype)


def matmul(a: Node, b: Node) -> Node:
    if a.shape[-1] != b.shape[-2]:
        raise ShapeError(f"it takes rows of {b.shape[-2]} values, not {a.shape[-1]}")
    outer = a.shape[:-2] if len(b.shape) == 2 else broadcast_shape([a.shape[:-2], b.shape[:-2]])
    dtype = DType.WIDE if b.dtype is DType.WIDE else _sum_dtype(a)
    return Node(ops.MatMul(), (a, b), sized((*outer, a.shape[-2], b.shape[-1])), dtype)


def reduce(x: Node, reducer: ops.Reducer, axes: Iterable[int]) -> Node:
    chosen = set(axes)
    shape = tuple(1 if axis in chosen else n for axis, n in enumerate(x.shape))
    if shape == x.shape:
        return apply(Fn.MUL, x, x) if reducer is ops.Reducer.SUM_OF_SQUARES else x
    return Node(ops.Reduce(reducer), (x,), shape, result_dtype([x]))


def same_shape(op: ops.Op, x: Node) -> Node:
    """A primitive of one operand that keeps its shape."""
    return Node(op, (x,), x.shape, result_dtype([x]))


def attention(q: Node, k: Node, v: Node, mask: Node | None, scale: float) -> Node:
    batch, heads, length, depth = q.shape
    if k.shape[3] != depth or k.shape[:3] != v.shape[:3] or k.shape[0] != batch or heads % k.shape[1]:
        raise ShapeError(f"queries {q.shape[1:]}, keys {k.shape[1:]} and values {v.shape[1:]} do not fit each other")
    scores = sized((batch, heads, length, k.shape[2]))
    if mask is not None and broadcast_shape([mask.shape, scores]) != scores:
        raise ShapeError(f"the mask {mask.shape[1:]} does not fit the scores {scores[1:]}")
    inputs = (q, k, v) if mask is None else (q, k, v, cast(mask, DType.WIDE))
    return Node(ops.Attention(float(scale)), inputs, sized((batch, heads, length, v.shape[3])), result_dtype([q, k, v]))


def _with(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]
