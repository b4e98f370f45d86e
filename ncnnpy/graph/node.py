"""Nodes and graphs. A node is one primitive and the tensor that it yields."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph import ops

Shape = tuple[int, ...]

_origin: ContextVar[tuple[str, ...]] = ContextVar("origin", default=())


class DType(Enum):
    """What a tensor's values are, which bounds how a back end may store them."""

    FLOAT = "float"  # fp16 or fp32, as the precision says
    WIDE = "wide"  # always fp32: positions, masks, sums of integers
    INT8 = "int8"  # whole numbers within +-127
    BYTE = "byte"  # whole numbers from 0 to 255; only inputs and outputs


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Node:
    op: ops.Op
    inputs: tuple[Node, ...]
    shape: Shape
    dtype: DType
    layers: tuple[str, ...] = field(default_factory=_origin.get)
    """The names of the layers that it came from."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return type(self.op) is ops.Constant

    @property
    def main(self) -> ops.Op:
        """Its primitive, without any epilogue."""
        return self.op.main if isinstance(self.op, ops.Fused) else self.op

    def on(self, *inputs: Node) -> Node:
        """The same primitive on other operands."""
        return Node(self.op, inputs, self.shape, self.dtype, self.layers)

    def __repr__(self) -> str:
        return f"Node({type(self.op).__name__}, {self.shape}, {self.dtype.value}, {self.layers})"


Private = Callable[[Node], bool]
"""Tells a rewrite rule whether a node has only one reader, and so can be absorbed by it."""


@contextmanager
def origin(*layers: str) -> Iterator[None]:
    """Credit the nodes made inside the block to `layers`."""
    token = _origin.set(layers)
    try:
        yield
    finally:
        _origin.reset(token)


def constant(array: Array, key: Hashable = None) -> Node:
    """A node that holds `array`. Without a `key`, its contents identify it."""
    if key is None:
        key = (array.dtype.str, array.shape, hashlib.blake2b(array.tobytes(), digest_size=16).digest())
    dtype = DType.INT8 if array.dtype == np.int8 else DType.FLOAT
    return Node(ops.Constant(key, lambda: array, array.dtype.str[1:]), (), array.shape, dtype)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that `outputs` depend on, each node after its operands."""
    done: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        node = stack[-1]
        if waiting := [x for x in node.inputs if x not in done]:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


@dataclass(frozen=True, eq=False)
class Graph:
    """Whatever the outputs do not depend on is no part of the graph, so nothing needs pruning."""

    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @cached_property
    def nodes(self) -> Sequence[Node]:
        return in_order(self.outputs)

    @cached_property
    def uses(self) -> Counter[Node]:
        """How many nodes read each node; being an output counts as one."""
        return Counter([*self.outputs, *(x for node in self.nodes for x in set(node.inputs))])

    def rewrite(self, rule: Callable[[Node, Private], Node | None]) -> Graph:
        """The graph with each node, operands first, replaced by what `rule` returns for it, unless that is None."""
        new: dict[Node, Node] = {}
        readers: dict[Node, int] = {}
        uses = self.uses

        def private(node: Node) -> bool:
            return readers.get(node, 1) == 1

        for old in self.nodes:
            inputs = tuple([new[x] for x in old.inputs])
            node = old if inputs == old.inputs else old.on(*inputs)
            result = new[old] = rule(node, private) or node
            # A rule may hand back a node that was there already, which then has the readers of both.
            readers[result] = readers.get(result, 0) + uses[old] - (result in inputs)
        changed = any(new[x] is not x for x in self.outputs)
        return Graph(self.inputs, tuple(new[x] for x in self.outputs)) if changed else self
