"""Squeeze-and-excitation's mean and two dense layers in two dispatches, where they would take three or four.

The first layer is linear, so each workgroup applies it to its own share of the mean. The second adds the shares up.
"""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.layout import Layout
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.gpu.kernels.windows import picture
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Fn
from ncnnpy.graph.node import DType, Graph, Node, Private
from ncnnpy.rounding import power_of_two

_THREADS = 256
_VECTORS = 8
"""Of four channels: in a slab of the picture, and in a block of the gate."""
_MOST_HIDDEN = 256
_SHORTEST_RUN = 256
_MOST_PARTS = 128


@dataclass(frozen=True)
class Squeeze(ops.Op):
    """Of x (n, c, h, w) and weights (c, hidden). The result (n, parts, hidden) sums to x's mean times the weights."""


@dataclass(frozen=True)
class Excite(ops.Heavy):
    """Operands parts (n, parts, hidden), weights (hidden, c) and a bias for their sum. The result has n rows of c."""

    activation: Fn


def fuse_squeezes(graph: Graph, target: Target) -> Graph:
    def rule(node: Node, private: Private) -> Node | None:
        if not (second := _dense_weights(node)):
            return None
        chain = [node]
        for _ in ("activation", "bias", "product", "mean"):
            while chain[-1].inputs and type(chain[-1].inputs[0].op) is ops.Reshape:
                chain.append(chain[-1].inputs[0])
            chain += chain[-1].inputs[:1]
        links = [x for x in chain[1:] if type(x.op) is not ops.Reshape]
        if len(links) < 4 or not all(map(private, chain[1:])) or any(x.dtype is not DType.FLOAT for x in chain):
            return None
        activated, biased, product, mean = links
        first, activation = _dense_weights(product), _activation(activated)
        if not (first and activation and _adds_bias(biased) and _is_mean(mean)) or first.shape[1] > _MOST_HIDDEN:
            return None
        x, (channels, hidden) = mean.inputs[0], first.shape
        if x.shape[:2] != (node.shape[0], channels) or hidden != second.shape[0]:
            return None
        shape = (x.shape[0], _slabs(x) * _runs(x), hidden)
        parts = Node(Squeeze(), (x, first), shape, DType.WIDE, (*mean.layers, *product.layers))
        layers = tuple(dict.fromkeys((*biased.layers, *activated.layers, *node.layers)))
        return Node(Excite(activation), (parts, second, biased.inputs[1]), node.shape, node.dtype, layers)

    wanted = (
        "squeeze" not in target.without and target.limits.invocations >= _THREADS and any(map(_is_mean, graph.nodes))
    )
    return graph.rewrite(rule) if wanted else graph


def _dense_weights(node: Node) -> Node | None:
    """As (inputs, outputs), if the node multiplies one vector of each sample by a constant matrix of floats."""
    if node.op not in (ops.MatMul(), ops.POINTWISE) or len(node.inputs) != 2:
        return None
    x, weights = node.inputs
    if (
        not isinstance(source := weights.op, ops.Constant)
        or not weights.is_constant
        or weights.dtype is not DType.FLOAT
    ):
        return None
    inputs, outputs = x.size // x.shape[0], node.size // node.shape[0]
    if node.op == ops.MatMul():
        return weights if weights.shape == (inputs, outputs) else None
    if weights.shape != (outputs, inputs, 1, 1):
        return None
    op = ops.Constant(("dense", source), lambda: source.value().reshape(outputs, inputs).T)
    return Node(op, (), (inputs, outputs), DType.FLOAT)


def _activation(node: Node) -> Fn | None:
    match node.op:
        case ops.Map(Call(fn, (0,))):
            return fn
    return None


def _adds_bias(node: Node) -> bool:
    if node.op != ops.Map(Call(Fn.ADD, (0, 1))):
        return False
    x, bias = node.inputs
    return bias.is_constant and x.shape == node.shape and bias.shape == (1, *x.shape[1:]) and bias.size in bias.shape


def _is_mean(node: Node) -> bool:
    if len(node.shape) != 4 or not node.inputs or node.shape != (*node.inputs[0].shape[:2], 1, 1):
        return False
    whole = isinstance(node.op, ops.Pool) and (node.op.kernel, node.op.before) == (node.inputs[0].shape[2:], (0, 0))
    return (whole or type(node.op) is ops.Reduce) and getattr(node.op, "reducer", None) is ops.Reducer.MEAN


def _slabs(x: Node) -> int:
    return ceil_div(x.shape[1], 4 * _VECTORS)


def _runs(x: Node) -> int:
    return max(1, min(ceil_div(x.shape[2] * x.shape[3], _SHORTEST_RUN), _MOST_PARTS // _slabs(x)))


def _vectors_for(channels: int) -> int:
    return power_of_two(ceil_div(channels, 4), _VECTORS)


@kernel.register
def _squeeze(op: Squeeze, job: Job, emitter: Emitter) -> None:
    x, weights = job.inputs
    n, channels, height, width = x.shape
    pixels, shape = picture(x, emitter), (n, height * width, channels)
    rows = pixels.reshape(shape) or emitter.rearranged(pixels, -1).split(shape)
    dispatch = _dispatch(
        rows, emitter.operand(weights, -1), job.result, _VECTORS, _vectors_for(weights.shape[1]), _runs(x)
    )
    emitter.add(
        dispatch._replace(settings=(*dispatch.settings, Late(1 / (height * width)), 0), note=f"mean {dispatch.note}")
    )


@kernel.register
def _excite(op: Excite, job: Job, emitter: Emitter) -> None:
    parts, weights, bias = job.inputs
    hidden, channels = weights.shape
    axis = job.result.shape.index(channels, 1)
    result, *extras = (x.split((parts.shape[0], 1, channels)) for x in (job.result, *emitter.extras(job, axis)))
    dispatch = _dispatch(
        emitter.layouts[parts], emitter.operand(weights, -1), result, _vectors_for(hidden), _VECTORS, 1
    )
    emitter.add(
        dispatch._replace(
            settings=(*dispatch.settings, Late(1.0), op.activation),
            extras=tuple(extras),
            epilogue=job.epilogue,
            gate=emitter.operand(bias, bias.shape.index(hidden)).split((hidden,)),
        )
    )


def _dispatch(rows: Layout, weights: Layout, result: Layout, slab: int, block: int, runs: int) -> Dispatch:
    """With all settings but the last two. `slab` and `block` count vectors."""
    (n, count, channels), (_, parts, columns) = rows.shape, result.shape
    sizes = map(Late, (channels, count, ceil_div(count, runs), runs))
    return Dispatch(
        "squeeze",
        _THREADS,
        (ceil_div(columns, 4 * block), parts, n),
        result.shape,
        result,
        (rows, weights),
        settings=(_THREADS, slab, block, *sizes),
        flops=2 * n * runs * weights.size,
        note=f"{count}x{channels} to {columns}",
    )
