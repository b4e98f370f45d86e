"""Weights that the device keeps in their file's own form: rows of fp16 or bytes, or blocks of a few bits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import ceil_div
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, Place, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Node, Shape


@dataclass(frozen=True, kw_only=True)
class StoredRows(ops.Constant):
    """A constant that no kernel rearranges, so all plans share one copy."""

    element: Element

    def layout(self, shape: Shape) -> Layout:
        return Layout.fresh(Place.WEIGHTS, self.element, shape, padded=True, contents=self)


def in_parts(
    source: ops.Constant, rows: Callable[[slice], Array], shape: tuple[int, int], element: Element, most: int
) -> Iterator[tuple[int, Node]]:
    """A table as runs of at most so many rows, with the number of each one's first row."""
    count, width = shape
    for start in range(0, count, most):
        stop = min(start + most, count)
        op = StoredRows((source, start, stop), partial(rows, slice(start, stop)), element=element)
        yield start, Node(op, (), (stop - start, width), DType.FLOAT)


def rows_in_a_buffer(width: int, element: Element, target: Target) -> int:
    return max(target.limits.binding_bytes // (round_up(width, ALIGNMENT) * element.size) // ALIGNMENT, 1) * ALIGNMENT


def float_element(source: ops.Constant, target: Target) -> Element:
    """What was stored in fp16 loses nothing by staying so, in any precision."""
    return Element.FLOAT16 if source.stored == "f2" and target.limits.fp16_storage else Element.FLOAT32


def block_words(matrix: ops.BlockMatrix, depth: int) -> tuple[Callable[[slice], Array], tuple[int, int]]:
    """A table with a row for each four columns, as shaders/blocks.glsl reads it, and its shape."""
    level_words = ceil_div(round_up(depth, 8) * matrix.bits, 32)
    width = level_words + matrix.divisors.shape[1]

    def rows(quads: slice) -> Array:
        levels, divisors = (x[4 * quads.start : 4 * quads.stop] for x in (matrix.levels, matrix.divisors))
        words = np.zeros((4 * (quads.stop - quads.start), width), np.uint32)
        words.view(np.uint8)[: len(levels), : levels.shape[1]] = levels
        with np.errstate(all="ignore"):
            words.view(np.float32)[: len(levels), level_words:] = 1 / divisors
        return words.reshape(-1, 4, width).swapaxes(1, 2).reshape(-1, 4 * width).view(np.float32)

    return rows, (ceil_div(len(matrix.levels), 4), 4 * width)


def look_up(node: Node, target: Target) -> Node | None:
    """A Gather of whole rows, if its table is stored in less than fp32, or is too large for one buffer."""
    table, index = node.inputs
    source = table.op
    if node.op != ops.Gather(1) or not table.is_constant or table.shape[:1] != (1,) or len(table.shape) != 3:
        return None
    assert isinstance(source, ops.Constant)
    element = Element.BYTE if source.stored == "i1" else float_element(source, target)
    if element is Element.FLOAT32 and table.size * element.size < target.limits.binding_bytes // 2:
        return None

    def rows(part: slice) -> Array:
        values = source.value()[0, part]
        return np.asarray(
            values.view(np.uint8) ^ 128 if element is Element.BYTE else values
        )  # shaders' bytes have no sign

    result, (_, count, width) = None, table.shape
    for start, part in in_parts(source, rows, (count, width), element, rows_in_a_buffer(width, element, target)):
        whole = Node(part.op, (), (1, *part.shape), DType.FLOAT if element is Element.BYTE else node.dtype)
        taken = build.gather(whole, build.apply(Fn.SUB, index, start) if start else index, 1)
        if result:
            is_earlier = build.apply(Fn.LESS, build.reshape(index, (*index.shape, 1)), start)
            taken = build.apply(Fn.SELECT, is_earlier, result, taken)
        result = taken
    assert result
    return build.apply(Fn.SUB, result, 128) if element is Element.BYTE else result
