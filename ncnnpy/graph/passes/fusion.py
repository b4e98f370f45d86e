"""Fusing element-wise work into its producer, so that its values never travel to memory and back."""

from __future__ import annotations

from ncnnpy.graph import ops
from ncnnpy.graph.expr import Expr, calls, scalars, substitute
from ncnnpy.graph.node import DType, Graph, Node, Private

MAX_CALLS = 12
MAX_SCALARS = 8
MAX_OPERANDS = 5
"""The bounds of one expression. An epilogue's first operand is the producer's result."""


def fuse_elementwise(graph: Graph) -> Graph:
    """Rounds go on until nothing changes: once `x * f(x)` is one Map, x has a single reader and can take it in."""
    while (fused := _round(graph)) is not graph:
        graph = fused
    return graph


def _round(graph: Graph) -> Graph:
    depth: dict[Node, int] = {}

    def rule(node: Node, private: Private) -> Node:
        # Of several producers the last to be ready takes the Map, so that it waits for nothing more.
        for x in sorted(node.inputs, key=depth.__getitem__, reverse=True) if type(node.op) is ops.Map else ():
            if isinstance(node.op, ops.Map) and x.shape == node.shape and private(x):
                node = _absorb(node, node.op.expr, x) or node
        depth[node] = 1 + max([depth[x] for x in node.inputs], default=0)
        return node

    return graph.rewrite(rule)


def _absorb(node: Node, expr: Expr, producer: Node) -> Node | None:
    """One node for the Map `node` and `producer`, or None if there can be none."""
    op = ops.Fused(producer.op, len(producer.inputs), 0) if isinstance(producer.op, ops.Heavy) else producer.op
    if isinstance(op, ops.Fused) and node.dtype is not DType.BYTE:
        main, first, inner = producer.inputs[: op.arity], 1, op.epilogue
    elif isinstance(op, ops.Map):
        main, first, inner = (), 0, op.expr
    else:
        return None
    own = producer.inputs[len(main) :]
    operands = list(dict.fromkeys([*own, *(x for x in node.inputs if x is not producer)]))
    inner = substitute(inner, [*range(first), *(first + operands.index(x) for x in own)])
    merged = substitute(expr, [inner if x is producer else first + operands.index(x) for x in node.inputs])
    tensors = len(operands) + (max(len(main) - 1, 1) if main else 0)  # a third operand takes an epilogue's binding
    if len(calls(merged)) > MAX_CALLS or len(scalars(merged)) > MAX_SCALARS or tensors > MAX_OPERANDS:
        return None
    fused = ops.Fused(op.main, op.arity, merged) if isinstance(op, ops.Fused) else ops.Map(merged)
    return Node(fused, (*main, *operands), node.shape, node.dtype, tuple(dict.fromkeys(producer.layers + node.layers)))
