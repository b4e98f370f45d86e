"""What must hold of every node after every pass, stated apart from the constructors in `graph.build`."""

import math
from functools import singledispatch

import numpy as np

from ncnnpy.gpu.kernels.decoding.heads import TurnAndAppend
from ncnnpy.gpu.kernels.decoding.matvec import Matvec, Unpack
from ncnnpy.gpu.kernels.gemm.separable import Separable
from ncnnpy.gpu.kernels.squeeze import Excite, Squeeze
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Fn, Scalar, calls, scalars
from ncnnpy.graph.node import DType
from ncnnpy.graph.passes.fusion import MAX_CALLS, MAX_OPERANDS, MAX_SCALARS
from ncnnpy.graph.recurrent import Recurrent

BINARY = {Fn.ADD, Fn.SUB, Fn.MUL, Fn.DIV, Fn.MAX, Fn.MIN, Fn.POW, Fn.ATAN2, Fn.FMOD, Fn.LESS, Fn.EQUAL, Fn.LEAKY_RELU}
TERNARY = {Fn.SELECT, Fn.MUL_ADD, Fn.CLAMP, Fn.HARD_SIGMOID}


def verify(graph):
    for node in graph.nodes:
        try:
            assert min(node.shape) >= 1, "it is empty"
            assert node.size < 2**31, "it is too large"
            assert not isinstance(node.op, ops.Input) or node in graph.inputs, "it is no input of the graph"
            _check_dtype(node)
            check_shapes(node.op, node.shape, *(x.shape for x in node.inputs))
        except (AssertionError, TypeError, ValueError) as error:
            raise AssertionError(f"{node} of {node.inputs}: {error}") from error


def _check_dtype(node):
    if isinstance(node.op, (ops.View, ops.Pad, ops.Gather)):
        assert node.dtype is node.inputs[0].dtype, "moving values changes their dtype"
    if isinstance(node.op, ops.Gather):
        assert node.inputs[1].dtype is DType.WIDE, "positions are not kept in fp32"
    if node.dtype is DType.BYTE:
        assert isinstance(node.op, (ops.Input, ops.View, ops.Map)), "only a Map can make bytes"


def _broadcasts(shape, whole):
    return len(shape) == len(whole) and all(a in (1, b) for a, b in zip(shape, whole, strict=True))


def _check_expression(expr, shape, operands):
    assert all(_broadcasts(x, shape) for x in operands), "an operand does not broadcast"
    assert np.broadcast_shapes(*operands) == shape, "the result is larger than its operands"
    assert len(calls(expr)) <= MAX_CALLS, "too many calls"
    assert len(scalars(expr)) <= MAX_SCALARS, "too many scalars"
    assert len(operands) <= MAX_OPERANDS, "too many operands"
    assert all(len(args) == 1 + (fn in BINARY) + 2 * (fn in TERNARY) for fn, args in calls(expr)), "wrong arguments"
    leaves = {x for x in (expr, *(a for call in calls(expr) for a in call.args)) if not isinstance(x, (Call, Scalar))}
    assert leaves == set(range(len(operands))), "an operand is missing or unused"


@singledispatch
def check_shapes(op, shape, *operands):
    raise AssertionError(f"there is no rule for {op}")


@check_shapes.register(ops.Input)
@check_shapes.register(ops.Cache)
@check_shapes.register(ops.Constant)
def _leaf(op, shape):
    """It has no operands, and any shape."""


@check_shapes.register(ops.Map)
def _map(op, shape, *operands):
    _check_expression(op.expr, shape, operands)


@check_shapes.register(ops.Fused)
def _fused(op, shape, *operands):
    assert not isinstance(op.main, (ops.Fused, ops.Map, ops.View, ops.Concat, ops.Pad)), "it cannot take an epilogue"
    assert max(op.arity, 2) + len(operands[op.arity :]) <= MAX_OPERANDS + 1, "too many operands for the bindings"
    check_shapes(op.main, shape, *operands[: op.arity])
    _check_expression(op.epilogue, shape, (shape, *operands[op.arity :]))


@check_shapes.register(ops.Reshape)
def _reshape(op, shape, x):
    assert math.prod(shape) == math.prod(x)


@check_shapes.register(ops.Transpose)
def _transpose(op, shape, x):
    assert sorted(op.axes) == list(range(len(x)))
    assert shape == tuple(x[axis] for axis in op.axes)


@check_shapes.register(ops.Slice)
def _slice(op, shape, x):
    for start, step, count, length in zip(op.starts, op.steps, shape, x, strict=True):
        assert 0 <= start < length
        assert 0 <= start + (count - 1) * step < length


@check_shapes.register(ops.Concat)
def _concat(op, shape, *parts):
    assert shape[op.axis] == sum(x[op.axis] for x in parts)
    assert len({(x[: op.axis], x[op.axis + 1 :]) for x in (shape, *parts)}) == 1


@check_shapes.register(ops.Pad)
def _pad(op, shape, x):
    assert min(map(min, op.widths)) >= 0
    assert shape == tuple(n + sum(pair) for n, pair in zip(x, op.widths, strict=True))


@check_shapes.register(ops.Gather)
def _gather(op, shape, x, index):
    batch, count = index
    assert shape == (max(x[0], batch), *x[1 : op.axis], count, *x[op.axis + 1 :])


def _check_windows(op, shape, x, extent):
    """The padding after the picture is implied, so only too few windows can be seen."""
    assert min(op.before) >= 0
    for count, length, before, stride, n in zip(shape[2:], x[2:], op.before, op.stride, extent, strict=True):
        assert count >= (before + length - n) // stride + 1


@check_shapes.register(ops.Conv)
def _conv(op, shape, x, weights, gate=None):
    assert gate in (None, (*x[:2], 1, 1))
    outputs, channels, *kernel = weights
    assert (shape[:2], x[1], outputs % op.groups) == ((x[0], outputs), channels * op.groups, 0)
    _check_windows(op, shape, x, [(k - 1) * d + 1 for k, d in zip(kernel, op.dilation, strict=True)])


@check_shapes.register(Separable)
def _separable(op, shape, x, weights, table):
    assert weights == (shape[1], x[1], 1, 1)
    assert table == (-(-x[1] // 8), 1 + op.kernel[0] * op.kernel[1], 8)
    _conv(op.depthwise, (*x[:2], *shape[2:]), x, (x[1], 1, *op.kernel))


@check_shapes.register(Squeeze)
def _squeeze(op, shape, x, weights):
    assert (len(x), len(shape)) == (4, 3)
    assert (shape[0], weights) == (x[0], (x[1], shape[2]))


@check_shapes.register(Excite)
def _excite(op, shape, parts, weights, bias):
    assert parts[2] == weights[0] == math.prod(bias)
    assert (shape[0], math.prod(shape[1:])) == (parts[0], weights[1])


@check_shapes.register(ops.Pool)
def _pool(op, shape, x):
    assert shape[:2] == x[:2]
    _check_windows(op, shape, x, op.kernel)


@check_shapes.register(ops.MatMul)
def _matmul(op, shape, a, b):
    assert a[-1] == b[-2]
    assert len(b) in (2, len(a))
    assert shape == (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])


@check_shapes.register(ops.Resample)
def _resample(op, shape, x, rows, columns):
    assert (len(x), rows[2:], columns[2:]) == (4, (2,), (2,))
    assert shape == (*x[:2], rows[0], columns[0])


@check_shapes.register(ops.Sample)
def _sample(op, shape, pictures):
    assert pictures == (shape[0], 1)
    assert (len(shape), shape[1]) in ((4, 1), (4, 3))


@check_shapes.register(ops.Compact)
def _compact(op, shape, table, margins):
    batch, rows, columns = table
    assert (margins, shape) == ((batch, rows, 1), (batch, 1 + rows, 1 + columns))


@check_shapes.register(ops.Reduce)
def _reduce(op, shape, x):
    assert _broadcasts(shape, x)


@check_shapes.register(ops.Normalize)
@check_shapes.register(ops.Softmax)
@check_shapes.register(ops.Scan)
def _along_axes(op, shape, x):
    assert shape == x
    assert all(0 < axis < len(x) for axis in (op.axes if isinstance(op, ops.Normalize) else [op.axis]))


@check_shapes.register(ops.Attention)
def _attention(op, shape, q, k, v, mask=(1, 1, 1, 1)):
    assert (k[0], k[3], k[:3], q[1] % k[1]) == (q[0], q[3], v[:3], 0)
    assert _broadcasts(mask, (*q[:3], k[2]))
    assert shape == (*q[:3], v[3])


@check_shapes.register(ops.Rotate)
def _rotate(op, shape, x, cos, sin, weights=None):
    assert shape == x
    assert all(table in [(x[0], x[2], sides, x[3] / 2) for sides in (1, 2)] for table in (cos, sin))
    assert weights in (None, (1, 1, 1, x[3]))


@check_shapes.register(ops.Append)
def _append(op, shape, x, span=None, *others):
    assert (shape[:2], shape[3]) == ((1, x[1]), x[3])
    assert (span == (1, 2) and x[2] <= shape[2]) if span else x == shape
    if isinstance(op, TurnAndAppend):
        _rotate(op.turn, x, x, *others)


@check_shapes.register(Unpack)
def _unpack(op, shape, words):
    columns, depth = shape
    assert words == (
        -(-columns // 4),
        4 * (math.ceil(math.ceil(depth / 8) * op.bits / 4) + math.ceil(depth / op.block)),
    )


@check_shapes.register(Matvec)
def _matvec(op, shape, x, weights, gate=None):
    assert shape[:-1] == x[:-1]
    assert gate is None or _broadcasts(gate, x)
    if op.blocks:
        _unpack(op.blocks, (shape[-1], x[-1]), weights)
    else:
        assert weights == (shape[-1], x[-1])


@check_shapes.register(Recurrent)
def _recurrent(op, shape, x, state, weights, extra=None):
    batch, steps, directions, gates = x
    assert (state[:2], weights[::2], len(op.backward)) == ((batch, directions), (directions, gates), directions)
    assert shape == (batch, directions * (steps * weights[1] + state[2]))
