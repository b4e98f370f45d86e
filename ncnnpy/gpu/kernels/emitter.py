"""What kernels use to turn nodes into dispatches: the layouts so far, copies between them, and packed constants."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import singledispatch
from typing import NamedTuple

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Dispatch, items_along, linear_groups, work_items
from ncnnpy.gpu.ir.layout import Element, Layout, Place, merge_axes, regroup
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Expr
from ncnnpy.graph.node import Node, Shape

THREADS = 128
"""The workgroup of kernels whose threads work alone."""


class Job(NamedTuple):
    """A node as a kernel sees it."""

    inputs: tuple[Node, ...]
    """The operands of the main primitive."""
    result: Layout
    epilogue: Expr
    extras: tuple[Node, ...]


@singledispatch
def kernel(op: ops.Op, job: Job, emitter: Emitter) -> None:
    """Emit the dispatches for one primitive. The modules in `kernels` register theirs."""
    raise NotImplementedError(f"the Vulkan back end has no {type(op).__name__}")


class Emitter:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.dispatches: list[Dispatch] = []
        self.layouts: dict[Node, Layout] = {}
        self.layers: tuple[str, ...] = ()
        """Those that the next dispatches are credited to."""
        self._rearranged: dict[tuple[Layout, int, Element], Layout] = {}

    def add(self, dispatch: Dispatch) -> None:
        self.dispatches.append(dispatch._replace(layers=self.layers))

    def packed(
        self, key: Hashable, make: Callable[[], Array], shape: Shape, element: Element, padded: bool = False
    ) -> Layout:
        """Weights as `make` arranges them, which it is asked to only if the device lacks them."""
        return Layout.fresh(Place.WEIGHTS, element, shape, padded=padded, contents=ops.Constant(key, make))

    def operand(self, node: Node, inner: int) -> Layout:
        """A node's layout. A constant gets one with `inner` innermost."""
        if type(op := node.op) is not ops.Constant:
            return self.layouts[node]
        inner %= len(node.shape)
        order = [*(axis for axis in range(len(node.shape)) if axis != inner), inner]
        shape = tuple(node.shape[axis] for axis in order)
        layout = self.packed(
            (op.key, inner), lambda: op.value().transpose(order), shape, Element.FLOAT32, shape[-1] > 1
        )
        return layout.transpose([order.index(axis) for axis in range(len(order))])

    def extras(self, job: Job, inner: int) -> list[Layout]:
        """The epilogue's tensors, in the result's shape."""
        return [self.operand(x, inner).broadcast(job.result.shape) for x in job.extras]

    def rearranged(self, layout: Layout, inner: int, element: Element | None = None) -> Layout:
        """A copy with aligned runs along `inner`, which all who ask for it share."""
        fresh = Layout.fresh(Place.ARENA, element or layout.storage.element, layout.shape, inner, padded=True)
        key = layout, inner % len(layout.shape), fresh.storage.element
        if key not in self._rearranged:
            self.copy(layout, fresh)
            self._rearranged[key] = fresh
        return self._rearranged[key]

    def copy(self, source: Layout, result: Layout) -> None:
        if source != result:
            self.map(0, [source], result)

    def map(self, expr: Expr, operands: Sequence[Layout], result: Layout) -> None:
        self.add(map_dispatch(expr, operands, result))


def map_dispatch(expr: Expr, operands: Sequence[Layout], result: Layout) -> Dispatch:
    """The map kernel, which walks the result in the order of its memory."""
    layouts = [result, *(x.broadcast(result.shape) for x in operands)]
    result, first, *extras = (regroup(x, groups) for groups in [memory_order(layouts)] for x in layouts)
    width = 4 if result.has_vectors(-1, 4) else 1
    return Dispatch(
        "map",
        THREADS,
        linear_groups(work_items(result.shape, width), THREADS),
        result.shape,
        result,
        (first,),
        tuple(extras),
        expr,
        settings=(width,),
        items=items_along(result.shape, width),
        one_by_one=width == 1,
        note="" if expr else "copy",
    )


def memory_order(layouts: Sequence[Layout]) -> list[list[int]]:
    """The axes from outermost to innermost in the first layout, merged where all the layouts allow it."""
    strides = layouts[0].strides
    return merge_axes(layouts, sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))) or [[]]
