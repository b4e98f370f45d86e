"""Giving a graph's nodes to the kernels of this folder, which are imported only if it has use for them."""

from __future__ import annotations

from collections.abc import Sequence

from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Graph, Node, Private, origin

_HUGE = 1 << 24
"""So many weights take seconds to pack, which gains a vector's product nothing."""


def for_decoding(graph: Graph, target: Target) -> Graph:
    attentions = [node for node in graph.nodes if isinstance(node.op, ops.Attention)]
    if not any(
        isinstance(x.op, (ops.Rotate, ops.Append, ops.Gather)) or _stays_stored(x, attentions) for x in graph.nodes
    ):
        return graph
    from ncnnpy.gpu.kernels.decoding import heads, matvec, stored

    def rule(node: Node, private: Private) -> Node | None:
        with origin(*node.layers):
            match node.op:
                case ops.Rotate():
                    return heads.fuse_norm(node, private)
                case ops.Append():
                    return heads.fuse_turn(node, private)
                case ops.Gather():
                    rows = stored.look_up(node, target)
                    return rows and build.cast(rows, node.dtype)
            return matvec.stored_product(node, target) if _stays_stored(node, attentions) else None

    return graph.rewrite(rule)


def _stays_stored(node: Node, attentions: Sequence[Node]) -> bool:
    """Whether a product's weights are packed, or a session's, or meet a vector in a decoder or a huge layer."""
    if not isinstance(node.op, ops.MatMul):
        return False
    x, weights = node.inputs
    if isinstance(weights.op, ops.BlockMatrix):
        return True
    if not weights.is_constant or len(weights.shape) != 2 or DType.INT8 in (x.dtype, weights.dtype):
        return False
    is_vector = x.size == x.shape[-1]
    return any(_decodes(other, is_vector) for other in attentions) or (is_vector and weights.size >= _HUGE)


def _decodes(attention: Node, is_vector: bool) -> bool:
    return isinstance(attention.inputs[1].op, (ops.Append, ops.Cache)) or (is_vector and attention.shape[2] == 1)
