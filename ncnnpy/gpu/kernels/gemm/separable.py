"""A depthwise convolution and the 1x1 convolution after it as one primitive.

Small networks wait on their chain of dispatches, and in them every second or third link is a depthwise one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import FP16_MAX, Array
from ncnnpy.gpu.ir.dispatch import Late
from ncnnpy.gpu.ir.layout import ALIGNMENT, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Fn, Scalar
from ncnnpy.graph.node import DType, Graph, Node, Private

_UNBOUNDED = (-math.inf, math.inf)
_MAX_LINES = 32


class _Bounds(NamedTuple):
    """Beyond these, working the depthwise sums out on the way in costs more than a dispatch."""

    taps: int
    filters: int
    """The depthwise weights, which one workgroup has to go through."""
    terms_per_core: int
    """Each 64 output channels work the sums out anew."""


_ON_MATRICES, _STAGED = _Bounds(25, 12_000, 90_000), _Bounds(9, 2_400, 28_000)
_FEWEST_REGISTERS = 128


@dataclass(frozen=True)
class Separable(ops.Heavy):
    """Operands x, 1x1 weights, and a table (channels / 8, 1 + taps, 8) of the depthwise bias and weights.

    Between the two convolutions, negative values are multiplied by `slope`, and all are clamped to `bounds`.
    """

    depthwise: ops.Conv
    kernel: ops.Pair
    slope: float
    bounds: tuple[float, float]

    @property
    def settings(self) -> tuple[Late, ...]:
        """The shaders' SLOPE, LOWEST and HIGHEST."""
        return tuple(map(Late, (self.slope, *self.bounds)))


def _bounds(target: Target) -> _Bounds | None:
    """The staged kernel multiplies in fp32, which would be a loss where the 1x1 convolution has faster ways."""
    if target.fragments and "separable" not in target.without:
        return _ON_MATRICES
    faster, limits = target.uses_matrices or target.fp16_arithmetic, target.limits
    if faster or limits.software or limits.registers < _FEWEST_REGISTERS or "separable-staged" in target.without:
        return None
    return _STAGED


def fuse_separable(graph: Graph, target: Target) -> Graph:
    if not (bounds := _bounds(target)):
        return graph

    def rule(node: Node, private: Private) -> Node | None:
        if not _is_pointwise(node) or not _is_plain(node):
            return None
        chain = [node.inputs[0]]
        if activation := _activation(chain[-1]):
            chain.append(chain[-1].inputs[0])
        if bias := _bias(chain[-1]):
            chain.append(chain[-1].inputs[0])
        first = chain[-1]
        if not isinstance(first.op, ops.Conv) or not all(map(private, chain)) or not _is_plain(first):
            return None
        x, filters = first.inputs[:2]
        channels, _, height, width = filters.shape
        terms = first.size * height * width * math.ceil(node.shape[1] / 64)
        if (
            not first.op.groups == channels == x.shape[1] > 1
            or height * width > bounds.taps
            or (height - 1) * first.op.dilation[0] + first.op.stride[0] > _MAX_LINES
            or filters.size > bounds.filters
        ):
            return None
        if terms > bounds.terms_per_core * target.limits.cores or any(link.dtype is not DType.FLOAT for link in chain):
            return None
        op = Separable(first.op, (height, width), *(activation or (1.0, _UNBOUNDED)))
        layers = tuple(dict.fromkeys(name for link in (*chain[::-1], node) for name in link.layers))
        return Node(op, (x, node.inputs[1], _table(filters, bias)), node.shape, node.dtype, layers)

    return graph.rewrite(rule)


def _is_pointwise(node: Node) -> bool:
    if node.op != ops.POINTWISE or len(node.inputs) > 2:
        return False
    x, weights = node.inputs
    return weights.shape[2:] == (1, 1) and node.shape[2:] == x.shape[2:]


def _is_plain(conv: Node) -> bool:
    return conv.inputs[1].is_constant and all(x.dtype is DType.FLOAT for x in (conv, *conv.inputs))


def _activation(node: Node) -> tuple[float, tuple[float, float]] | None:
    """The slope and the bounds that do what the node does."""
    match node.op:
        case ops.Map(Call(Fn.RELU, (0,))):
            return 1.0, (0.0, math.inf)
        case ops.Map(Call(Fn.LEAKY_RELU, (0, Scalar(slope)))) if abs(slope) <= 1:
            return slope, _UNBOUNDED
        case ops.Map(Call(Fn.CLAMP, (0, Scalar(low), Scalar(high)))) if -FP16_MAX <= low <= high <= FP16_MAX:
            return 1.0, (low, high)
    return None


def _bias(node: Node) -> Node | None:
    if node.op != ops.Map(Call(Fn.ADD, (0, 1))):
        return None
    x, bias = node.inputs
    return bias if bias.is_constant and x.shape == node.shape and bias.shape == (1, x.shape[1], 1, 1) else None


def _table(filters: Node, bias: Node | None) -> Node:
    channels, taps = filters.shape[0], filters.size // filters.shape[0]
    sources = [x.op for x in (filters, bias) if x and isinstance(x.op, ops.Constant)]
    shape = (round_up(channels, ALIGNMENT) // ALIGNMENT, 1 + taps, ALIGNMENT)

    def value() -> Array:
        table = np.zeros((shape[0] * ALIGNMENT, 1 + taps), np.float32)
        table[:channels, 1:] = sources[0].value().reshape(channels, taps)
        table[:channels, 0] = sources[1].value().ravel() if bias else 0
        return table.reshape(-1, ALIGNMENT, 1 + taps).swapaxes(1, 2)

    return Node(ops.Constant(("separable", *sources), value), (), shape, DType.FLOAT)
