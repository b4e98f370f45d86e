"""Whether a graph treats each token by itself. Only then may a prompt be padded, or be run in parts.

The graph is lowered for `PROBE` tokens. That is a prime, so the axis that counts tokens is known by its length.
"""

from __future__ import annotations

import math

from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph, Node

PROBE = 1009


def token_axis(node: Node) -> int | None:
    return node.shape.index(PROBE) if PROBE in node.shape else None


def keeps_tokens_apart(graph: Graph) -> bool:
    """Tokens may meet only in attention over a cache, which reads no further than the real ones."""
    return all(map(_keeps_apart, graph.nodes))


def _keeps_apart(node: Node) -> bool:
    op, axis = node.op, token_axis(node)
    carriers = [x for x in node.inputs if x.size % PROBE == 0]
    if isinstance(op, ops.Append):
        return token_axis(node.inputs[0]) == (2 if len(node.inputs) > 1 else None)
    if not carriers:
        return node.size % PROBE != 0 or isinstance(op, ops.Input)
    if axis is None or node.size % PROBE**2 == 0:
        return False
    first, *others = node.inputs
    match op:
        case ops.Map() | ops.Transpose() | ops.Concat() | ops.Pad() | ops.Reduce():
            return True
        case ops.Reshape():
            return math.prod(node.shape[:axis]) == math.prod(first.shape[: token_axis(first)])
        case ops.Slice():
            return op.steps[axis] == 1
        case ops.Gather():
            return first.shape[op.axis] != PROBE
        case ops.Normalize():
            return axis not in op.axes
        case ops.Softmax() | ops.Scan():
            return axis != op.axis
        case ops.MatMul():
            return carriers == [first]
        case ops.Rotate():
            return axis == 2
        case ops.Attention():
            return axis == 2 and not any(x in carriers for x in others[:2])
    return False
