"""Choosing each tensor's layout, so that kernels find their channels innermost and few values are ever copied.

All of this is advice. The emitter copies wherever a tensor is not where, or how, a reader needs it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, Place, cache_layout
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.decoding.stored import StoredRows
from ncnnpy.gpu.kernels.gemm.separable import Separable
from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Graph, Node, Shape

_SMALL, _TINY = 1 << 14, 1 << 8
"""Tensors of so few elements may be written in any order, on the device and across the bus, sooner than copied."""


def view(layout: Layout, node: Node) -> Layout | None:
    """The layout of a View node whose operand has `layout`, if it needs no copy."""
    if isinstance(node.op, ops.Transpose):
        return layout.transpose(node.op.axes)
    if isinstance(node.op, ops.Slice):
        return layout.slice(node.op.starts, node.op.steps, node.shape)
    return layout.reshape(node.shape)


def parts(whole: Layout, node: Node, axis: int) -> list[Layout]:
    """The places of a Concat's operands within it."""
    starts = accumulate((x.shape[axis] for x in node.inputs), initial=0)
    return [whole.narrow(axis, start, x.shape[axis]) for x, start in zip(node.inputs, starts, strict=False)]


def dense_layout(node: Node, place: Place) -> Layout:
    """How inputs and outputs lie: as NumPy's arrays do."""
    return Layout.fresh(place, Element.BYTE if node.dtype is DType.BYTE else Element.FLOAT32, node.shape)


class Placement:
    """`natural` is each node's layout if left to itself. `homes` has the nodes that should be written elsewhere:
    into a Concat, into the result of a Reshape that would otherwise copy, or straight to the host.
    """

    def __init__(self, graph: Graph, target: Target, downloads: Sequence[Layout]) -> None:
        self._graph = graph
        self._target = target
        self._copying: set[Node] = set()
        self._wanted = _wanted_axes(graph)
        self.natural: dict[Node, Layout] = {node: dense_layout(node, _input_place(node)) for node in graph.inputs}
        for node in graph.nodes:
            if node not in self.natural:
                self.natural[node] = self._natural(node)
        self.homes: dict[Node, Layout] = {}
        for node, layout in zip(graph.outputs, downloads, strict=True):
            self._offer(node, layout)
        for node in reversed(graph.nodes):
            self._house_operands(node)

    def _natural(self, node: Node) -> Layout:
        if isinstance(node.op, StoredRows):
            return node.op.layout(node.shape)
        if isinstance(node.op, ops.Constant):
            return Layout.fresh(Place.WEIGHTS, Element.FLOAT32, node.shape, contents=node.op)
        if isinstance(node.op, (ops.Cache, ops.Append)):
            return cache_layout(node.shape, self._target.element(DType.FLOAT))
        if isinstance(node.op, ops.View):
            if layout := view(self.natural[node.inputs[0]], node):
                return layout
            self._copying.add(node)
        inner = _channel_axis(node.main, len(node.shape))
        if isinstance(node.main, ops.Pool) and node.shape[1] == 1:
            inner = None  # Padding would make it eight times as large, so only a reader can ask for that.
        if inner is None and not isinstance(node.main, (ops.Reduce, ops.Normalize, ops.Softmax)):
            inner = self._wanted.get(node)
        padded = inner is not None or node in self._wanted
        if inner is None:
            inner = self._inherited(node)
        return Layout.fresh(Place.ARENA, self._target.element(node.dtype), node.shape, inner, padded)

    def _inherited(self, node: Node) -> int:
        """The innermost axis of the largest operand that is on the device."""
        operands = [x for x in map(self.natural.get, node.inputs) if x and x.storage.place is Place.ARENA]
        if not operands or isinstance(node.op, ops.View):
            return len(node.shape) - 1
        largest = operands[0] if isinstance(node.op, ops.Gather) else max(operands, key=lambda x: x.size)
        return largest.inner if len(largest.shape) == len(node.shape) else len(node.shape) - 1

    def _house_operands(self, node: Node) -> None:
        if isinstance(node.op, ops.Concat):
            if node not in self.homes:
                self.homes[node] = self._already_joined(node, node.op.axis) or self.natural[node]
            for x, place in zip(node.inputs, parts(self.homes[node], node, node.op.axis), strict=True):
                self._offer(x, place)
        elif isinstance(node.op, (ops.Reshape, ops.Transpose)):
            home = self.homes.setdefault(node, self.natural[node]) if node in self._copying else self.homes.get(node)
            if home and isinstance(node.op, ops.Transpose):
                self._offer(
                    node.inputs[0], home.transpose(sorted(range(len(node.shape)), key=node.op.axes.__getitem__))
                )
            elif home and (before := home.reshape(node.inputs[0].shape)):
                self._offer(node.inputs[0], before)

    def _already_joined(self, node: Node, axis: int) -> Layout | None:
        """In a dense block, each Concat is the start of the next, whose storage has its operands side by side."""
        first, *others = places = [self.homes.get(x) for x in node.inputs]
        if first is None or not all(others) or not first.strides[axis]:
            return None
        whole = first.broadcast(node.shape)
        return whole if parts(whole, node, axis) == places else None

    def _offer(self, node: Node, home: Layout) -> None:
        if node not in self.homes and node.inputs and self._suits(node, home):
            self.homes[node] = home

    def _suits(self, node: Node, home: Layout) -> bool:
        natural, private = self.natural[node], self._graph.uses[node] == 1
        flexible = isinstance(node.op, (ops.Map, ops.View, ops.Concat, ops.Compact))
        if home.storage.place in (Place.DOWNLOAD, Place.EXTERNAL):
            # Nothing is read back across the bus, and scattered writes across it are fifty times slower than lines.
            long_rows = isinstance(node.main, (ops.Normalize, ops.Softmax)) and node.shape[natural.inner] >= 64
            in_lines = home.has_vectors(natural.inner, 4) and (long_rows or node.size <= _SMALL)
            return private and (flexible or in_lines or node.size <= _TINY)
        if home.storage.element is not self._target.element(node.dtype):
            return False
        if not private:
            return home.has_vectors(natural.inner, ALIGNMENT)
        return flexible or abs(home.strides[natural.inner]) <= 4 or node.size <= _SMALL


def _input_place(node: Node) -> Place:
    return Place.EXTERNAL if isinstance(node.op, ops.Input) and node.op.external else Place.UPLOAD


def _channel_axis(op: ops.Op, rank: int) -> int | None:
    """The axis that a primitive's kernel wants innermost in its first operand, and makes so in its result."""
    if isinstance(op, (ops.Conv, ops.Pool, ops.Resample, ops.Sample, Separable)):
        return 1
    return rank - 1 if isinstance(op, (ops.MatMul, ops.Attention)) else None


def _wanted_axes(graph: Graph) -> dict[Node, int]:
    """The axis that each node's readers want innermost, handed up through the nodes that do not care."""
    wanted: dict[Node, int] = {}
    for node in reversed(graph.nodes):
        own = _channel_axis(node.main, len(node.shape))
        axis = wanted.get(node) if own is None else own
        for x in node.inputs if axis is not None else ():
            assert axis is not None
            if isinstance(node.op, ops.Transpose):
                wanted.setdefault(x, node.op.axes[axis])
            elif isinstance(node.op, ops.Reshape):
                if node.shape[axis] > 1:
                    wanted.setdefault(x, _axis_with_step(x.shape, math.prod(node.shape[axis + 1 :])))
            elif own is not None and x is node.inputs[0]:
                wanted[x] = axis
            elif len(x.shape) == len(node.shape) and x.shape[axis] > 1:
                wanted.setdefault(x, axis)
    return wanted


def _axis_with_step(shape: Shape, step: int) -> int:
    """The axis that moves when a row-major index grows by `step`."""
    return max(axis for axis in range(len(shape)) if math.prod(shape[axis:]) > step)
