"""Moving element-wise work up past what only rearranges values, so that it can fuse into what made them."""

from __future__ import annotations

from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Call, Fn, Scalar
from ncnnpy.graph.node import DType, Graph, Node, Private, origin


def move_elementwise(graph: Graph) -> Graph:
    def rule(node: Node, private: Private) -> Node | None:
        if not isinstance(node.op, ops.Map) or node.op == build.COPY or node.dtype is DType.BYTE:
            return None
        with origin(*node.layers):
            return _before_concat(node, private) or _before_reshape(node, private)

    return _shared(graph).rewrite(rule)


def _shared(graph: Graph) -> Graph:
    """The int8 layers that read one tensor each quantise it, as a rule by the same scale. Once is enough.

    Quantising keeps the order of values, so a max pooling can take them quantised too.
    """
    scaled = [x.inputs[0] for x in graph.nodes if _quantises(x)]
    made = {(x.op, x.inputs[0]) for x in scaled}
    pools = {pool.layers for x in scaled if _takes_largest(pool := x.inputs[0]) and (x.op, pool.inputs[0]) in made}
    first: dict[tuple[ops.Op, tuple[Node, ...], DType], Node] = {}

    def before_pool(node: Node, private: Private) -> Node | None:
        if not _quantises(node):
            return None
        [product] = node.inputs
        [pool] = product.inputs
        if not (_takes_largest(pool) and pool.layers in pools and private(pool) and private(product)):
            return None
        x = pool.inputs[0]
        for step in (product, node):
            x = Node(step.op, (x,), x.shape, step.dtype, step.layers)
        return Node(pool.op, (x,), node.shape, node.dtype, pool.layers)

    def once(node: Node, _: Private) -> Node | None:
        return first.setdefault((node.op, node.inputs, node.dtype), node) if isinstance(node.op, ops.Map) else None

    return graph.rewrite(before_pool).rewrite(once) if scaled else graph


def _quantises(node: Node) -> bool:
    """Whether it rounds a tensor that was multiplied by one positive number."""
    match node.op, node.inputs and node.inputs[0].op:
        case ops.Map(Call(Fn.QUANTIZE, _)), ops.Map(Call(Fn.MUL, (0, Scalar(scale)))):
            return scale > 0
    return False


def _takes_largest(node: Node) -> bool:
    return isinstance(node.op, ops.Pool) and node.op.reducer is ops.Reducer.MAX


def _takes_more(node: Node, private: Private) -> bool:
    return isinstance(node.op, (ops.Heavy, ops.Map)) and private(node)


def _before_concat(node: Node, private: Private) -> Node | None:
    joined, *others = node.inputs
    if others or not isinstance(joined.op, ops.Concat) or not private(joined):
        return None
    if len(set(joined.inputs)) < len(joined.inputs) or not all(_takes_more(x, private) for x in joined.inputs):
        return None
    parts = tuple(Node(node.op, (x,), x.shape, node.dtype) for x in joined.inputs)
    return Node(joined.op, parts, node.shape, node.dtype, joined.layers)


def _before_reshape(node: Node, private: Private) -> Node | None:
    """Either what made the values takes the work, or the copy does that puts a pixel shuffle's axes together."""
    if any(x.shape != node.shape for x in node.inputs):
        return None
    for reshaped in node.inputs:
        if type(reshaped.op) is not ops.Reshape or not private(reshaped):
            continue
        [source] = reshaped.inputs
        shuffles = isinstance(source.op, ops.Transpose) and len(source.shape) > len(node.shape) + 1
        if shuffles or (len(node.inputs) == 1 and _takes_more(source, private)):
            operands = tuple(build.reshape(x, source.shape) for x in node.inputs)
            moved = Node(node.op, operands, source.shape, node.dtype)
            return Node(reshaped.op, (moved,), node.shape, node.dtype, reshaped.layers)
    return None
