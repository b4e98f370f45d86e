"""Constant folding, lazily: a folded node knows how to work out its value, and has a key that says what it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ncnnpy.arrays import Array
from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph, Node, Private, Shape, in_order

Evaluator = Callable[[ops.Op, Shape, Sequence[Array]], Array]


def fold_constants(graph: Graph, evaluate: Evaluator) -> Graph:
    keys: dict[Node, int] = {}
    recipes: dict[Node, Node] = {}

    def rule(node: Node, _: Private) -> Node | None:
        if not node.inputs or not node.op.folds or not all(x.is_constant for x in node.inputs):
            return None
        recipe = node.on(*[recipes.get(x, x) for x in node.inputs])
        stored = (
            first.stored
            if isinstance(node.op, ops.View) and isinstance(first := node.inputs[0].op, ops.Constant)
            else "f4"
        )
        op = ops.Constant(Derivation(recipe, keys), lambda: _work_out(recipe, evaluate), stored)
        folded = Node(op, (), node.shape, node.dtype, node.layers)
        recipes[folded] = recipe
        return folded

    return graph.rewrite(rule)


class Derivation:
    """The key of a folded constant: equal to another's when the same primitives act on the same constants."""

    def __init__(self, node: Node, hashes: dict[Node, int]) -> None:
        self._node = node
        self._hash = hashes[node] = hash((node.op, node.shape, *[hashes.get(x) or hash(x.op) for x in node.inputs]))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Derivation) and self._hash == other._hash and self._steps() == other._steps()

    def _steps(self) -> list[tuple[ops.Op, Shape, list[int]]]:
        place = {node: i for i, node in enumerate(in_order([self._node]))}
        return [(node.op, node.shape, [place[x] for x in node.inputs]) for node in place]


def _work_out(recipe: Node, evaluate: Evaluator) -> Array:
    values: dict[Node, Array] = {}
    for node in in_order([recipe]):
        if isinstance(node.op, ops.Constant):
            values[node] = node.op.value()
        else:
            values[node] = evaluate(node.op, node.shape, [values[x] for x in node.inputs])
    return values[recipe]
