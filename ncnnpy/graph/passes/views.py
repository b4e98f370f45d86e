"""Rearranging views and concatenations so that a back end can serve more of them without a copy."""

from __future__ import annotations

from ncnnpy.graph import build, ops
from ncnnpy.graph.node import Graph, Node, Private, origin


def merge_views(graph: Graph) -> Graph:
    def rule(node: Node, private: Private) -> Node | None:
        if isinstance(node.op, ops.Concat):
            return _join_neighbours(node, node.op.axis)
        if isinstance(node.op, ops.Reshape) and private(node.inputs[0]):
            return _stack_parts(node, node.inputs[0])
        return None

    return graph.rewrite(rule)


def _span(node: Node, axis: int) -> tuple[Node, range]:
    """The tensor that `node` is a plain slice of along `axis`, and which positions; else the whole of itself."""
    if isinstance(node.op, ops.Slice) and set(node.op.steps) == {1}:
        (source,) = node.inputs
        if all(a == b for i, (a, b) in enumerate(zip(node.shape, source.shape, strict=True)) if i != axis):
            return source, range(node.op.starts[axis], node.op.starts[axis] + node.shape[axis])
    return node, range(node.shape[axis])


def _join_neighbours(node: Node, axis: int) -> Node | None:
    """Slices of one tensor that a Concat puts back side by side become one, which may be the whole tensor."""
    spans: list[tuple[Node, range]] = []
    for source, span in (_span(x, axis) for x in node.inputs):
        if spans and spans[-1][0] is source and spans[-1][1].stop == span.start:
            span = range(spans.pop()[1].start, span.stop)
        spans.append((source, span))
    if len(spans) == len(node.inputs):
        return None
    with origin(*node.layers):
        parts = [build.select(x, [span if i == axis else range(n) for i, n in enumerate(x.shape)]) for x, span in spans]
        return build.concat(parts, axis)


def _stack_parts(node: Node, joined: Node) -> Node | None:
    """A Reshape that splits a Concat's axis where its parts meet is a Concat of reshaped parts.

    That is how a channel shuffle starts. After this the parts can be written straight to their shuffled places.
    """
    if not isinstance(joined.op, ops.Concat):
        return None
    axis = joined.op.axis
    before, split, after = node.shape[:axis], node.shape[axis : axis + 2], node.shape[axis + 2 :]
    if before != joined.shape[:axis] or after != joined.shape[axis + 1 :] or len(split) < 2:
        return None
    inner = split[1]
    if any(x.shape[axis] % inner for x in joined.inputs):
        return None
    with origin(*joined.layers):
        parts = [build.reshape(x, (*before, x.shape[axis] // inner, inner, *after)) for x in joined.inputs]
        return build.concat(parts, axis)
