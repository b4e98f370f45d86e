"""Attention over keys and values that stay on the device from one run to the next.

A session feeds each cache blob a `placeholder`. The attention layer puts its new keys or values in with `extend`, and
only then is the cache's shape known.
"""

from __future__ import annotations

import math

from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Graph, Node, Shape
from ncnnpy.graph.tensor import Tensor


def placeholder(name: str, length: int, span: Tensor | None) -> Tensor:
    """With a `span`, a cache that grows up to `length`. Without, one that holds `length` positions, or is empty."""
    return Tensor(Node(ops.Cache(name, length), (span.node,) if span else (), (1, 1), DType.WIDE))


def is_placeholder(x: Tensor | None) -> bool:
    return x is not None and isinstance(x.node.op, ops.Cache)


def held(cache: Tensor, heads: int, depth: int) -> Tensor | None:
    """What an earlier run put into a cache that does not grow."""
    op = cache.node.op
    assert isinstance(op, ops.Cache)
    return Tensor(Node(op, (), (1, heads, op.length, depth), DType.FLOAT)) if op.length else None


def extend(cache: Tensor, new: Tensor) -> Tensor:
    """The whole cache, once the (heads, length, depth) `new` is in it."""
    op = cache.node.op
    assert isinstance(op, ops.Cache)
    heads, length, depth = new.expect(3)
    shape = (new.batch, heads, op.length or length, depth)
    return Tensor(Node(ops.Append(op.name), (new.node, *cache.node.inputs), shape, DType.FLOAT))


def without_repeats(k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Older graphs copy keys and values out to every head. Attention can share them, in a much smaller cache."""
    keys, values = _repeated(k), _repeated(v)
    return (keys, values) if keys and values and keys.shape[0] == values.shape[0] else (k, v)


def _repeated(x: Tensor) -> Tensor | None:
    """The tensor of whose heads `x` has several copies each, side by side."""
    if not isinstance(x.node.op, ops.Reshape) or not isinstance((tiled := x.node.inputs[0]).op, ops.Slice):
        return None
    (source,) = tiled.inputs
    changed = [axis for axis, step in enumerate(tiled.op.steps) if step != 1 or tiled.shape[axis] != source.shape[axis]]
    if len(changed) != 1 or source.shape[changed[0]] != 1 or math.prod(source.shape[changed[0] :]) != x[:1].size:
        return None
    return Tensor(source).reshape(-1, *x.shape[1:])


def shapes_in(graph: Graph) -> dict[str, Shape]:
    """The (heads, length, depth) of each cache that the graph uses."""
    return {x.op.name: x.shape[1:] for x in graph.nodes if isinstance(x.op, (ops.Append, ops.Cache))}


def span_of(keys: Node) -> Node | None:
    """The start and the end of this run's positions, if `keys` is a cache that grows."""
    return keys.inputs[1] if isinstance(keys.op, ops.Append) and len(keys.inputs) > 1 else None
