"""The primitives in NumPy, except for those on windows of a picture."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.cpu.functions import compute
from ncnnpy.graph import ops
from ncnnpy.graph.node import Shape
from ncnnpy.graph.ops import Reducer

_REDUCERS: dict[Reducer, Callable[..., Any]] = {
    Reducer.SUM: np.sum,
    Reducer.MEAN: np.mean,
    Reducer.MAX: np.max,
    Reducer.MIN: np.min,
    Reducer.PRODUCT: np.prod,
    Reducer.SUM_OF_SQUARES: lambda x, **options: np.sum(np.square(x, dtype=np.float64), **options),
}


def evaluate(op: ops.Op, shape: Shape, operands: Sequence[Array]) -> Array:
    """The result of one primitive, in float32. A view keeps its operand's dtype, so that weights stay as stored."""
    if not isinstance(op, ops.View):
        operands = [np.asarray(x, np.float32) for x in operands]
    with np.errstate(all="ignore"):
        return np.asarray(primitive(op, shape, *operands))


@singledispatch
def primitive(op: ops.Op, shape: Shape, *operands: Array) -> Any:
    raise NotImplementedError(f"the NumPy back end has no {type(op).__name__}")


@primitive.register
def _map(op: ops.Map, shape: Shape, *operands: Array) -> Any:
    return compute(op.expr, shape, operands)


@primitive.register
def _fused(op: ops.Fused, shape: Shape, *operands: Array) -> Any:
    result, extras = primitive(op.main, shape, *operands[: op.arity]), operands[op.arity :]
    if isinstance(op.main, ops.Conv):
        extras = tuple(_along_rows(x, shape) for x in extras)
    return compute(op.epilogue, shape, [result, *extras], own_first=isinstance(op.main, (ops.Conv, ops.MatMul)))


def _along_rows(x: Array, shape: Shape) -> Array:
    """A value for each channel, repeated for a row of pixels, so that NumPy's inner loop is a row and not a pixel."""
    if x.shape[1:] != (shape[1], 1, 1):
        return x
    return x.transpose(0, 2, 3, 1).repeat(shape[3], 2).transpose(0, 3, 1, 2)


@primitive.register
def _reshape(op: ops.Reshape, shape: Shape, x: Array) -> Any:
    return x.reshape(shape)


@primitive.register
def _transpose(op: ops.Transpose, shape: Shape, x: Array) -> Any:
    return x.transpose(op.axes)


@primitive.register
def _slice(op: ops.Slice, shape: Shape, x: Array) -> Any:
    stepped = x[tuple(slice(start, None, step or 1) for start, step in zip(op.starts, op.steps, strict=True))]
    return np.broadcast_to(
        stepped[tuple(slice(n if step else 1) for n, step in zip(shape, op.steps, strict=True))], shape
    )


@primitive.register
def _concat(op: ops.Concat, shape: Shape, *parts: Array) -> Any:
    return np.concatenate(parts, op.axis)


@primitive.register
def _pad(op: ops.Pad, shape: Shape, x: Array) -> Any:
    return np.pad(x, op.widths, constant_values=op.value)


@primitive.register
def _gather(op: ops.Gather, shape: Shape, x: Array, index: Array) -> Any:
    positions = np.nan_to_num(index).clip(0, x.shape[op.axis] - 1).astype(np.intp)
    if len(positions) == 1:
        return x.take(positions[0], op.axis)
    return np.stack([x[i % len(x)].take(row, op.axis - 1) for i, row in enumerate(positions)])


@primitive.register
def _matmul(op: ops.MatMul, shape: Shape, a: Array, b: Array) -> Any:
    return (a.reshape(-1, len(b)) @ b).reshape(shape) if b.ndim == 2 else a @ b


@primitive.register
def _reduce(op: ops.Reduce, shape: Shape, x: Array) -> Any:
    axes = tuple(axis for axis, n in enumerate(shape) if n == 1)
    # NumPy adds one value at a time along a strided axis, which loses digits in a long float32 sum.
    wide = {} if op.reducer in (Reducer.MAX, Reducer.MIN) else {"dtype": np.float64}
    return _REDUCERS[op.reducer](x, axis=axes, keepdims=True, **wide).astype(np.float32)


@primitive.register
def _normalize(op: ops.Normalize, shape: Shape, x: Array) -> Any:
    def mean(values: Array) -> Any:
        return values.mean(op.axes, np.float64, keepdims=True).astype(np.float32)

    centred = x - mean(x) if op.centre else x
    return centred / np.sqrt(mean(centred * centred) + np.float32(op.eps))


@primitive.register
def _softmax(op: ops.Softmax, shape: Shape, x: Array) -> Any:
    powers = np.exp(x - x.max(op.axis, keepdims=True))
    return powers / powers.sum(op.axis, keepdims=True)


@primitive.register
def _scan(op: ops.Scan, shape: Shape, x: Array) -> Any:
    return x.cumsum(op.axis)


@primitive.register
def _compact(op: ops.Compact, shape: Shape, table: Array, margins: Array) -> Any:
    kept = [np.flatnonzero(~(sample < 0)) for sample in margins]
    result = np.zeros((shape[0], 1 + max(map(len, kept)), shape[2]), np.float32)
    for packed, rows, places in zip(result, table, kept, strict=True):
        packed[0, 0] = len(places)
        packed[1 : 1 + len(places)] = np.column_stack([places, rows[places]])
    return result


@primitive.register
def _rotate(op: ops.Rotate, shape: Shape, x: Array, cos: Array, sin: Array) -> Any:
    pairs = x.reshape(*shape[:3], -1, 2).swapaxes(3, 4) if op.interleaved else x.reshape(*shape[:3], 2, -1)
    turned = pairs * cos[:, None] + pairs[..., ::-1, :] * np.array([[-1], [1]], np.float32) * sin[:, None]
    return (turned.swapaxes(3, 4) if op.interleaved else turned).reshape(shape)


@primitive.register
def _attention(op: ops.Attention, shape: Shape, q: Array, k: Array, v: Array, mask: Array | None = None) -> Any:
    """Heads that share their keys are more rows of one product. A cache may be shorter than its mask."""
    batch, shared, keys, depth = k.shape
    scores = (q.reshape(batch, shared, -1, depth) @ k.swapaxes(2, 3)).reshape(*shape[:3], keys) * np.float32(op.scale)
    shares = _softmax(ops.Softmax(3), scores.shape, scores if mask is None else scores + mask[..., :keys])
    return (shares.reshape(batch, shared, -1, keys) @ v).reshape(shape)
