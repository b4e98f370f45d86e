"""YOLOX: a row for each cell, with a box, the chance that it holds an object, and a score for each class."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_LEVELS,
    RGB_IMAGENET,
    RGB_UNIT,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    PYRAMIDS,
    STRIDES,
    Candidates,
    Habits,
    Head,
    cells,
    grown,
    pyramid_of,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

# Its first release took ImageNet's pixels. The first YOLOv6 has the same head, and YOLOv5's pixels.
HABITS = Habits("a YOLOX detector", Size(416, 416), (BGR_LEVELS, RGB_IMAGENET, RGB_UNIT))


def match(layout: OutputLayout, size: Size) -> Head | None:
    return _joined(layout, size) if len(layout.shapes) == 1 else _by_level(layout, size)


def _joined(layout: OutputLayout, size: Size) -> Head | None:
    [(blob, shape)] = layout.shapes.items()
    if len(shape) != 2 or shape[1] < 6 or not ("Sigmoid" in layout.endings[blob] or layout.given.head):
        return None
    strides = pyramid_of(size, shape[0], [*PYRAMIDS, *((stride,) for stride in STRIDES)])
    return _head(layout, size, strides, lambda blobs: blobs[blob], shape[1]) if strides else None


def _by_level(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or len(levels.strides) < 3 or len(levels.widths) != 1 or levels.widths[0] < 6:
        return None
    if not levels.endings[0] > {"Sigmoid"}:  # The scores come from one, and the box does not.
        return None
    return _head(layout, size, levels.strides, levels.table, levels.widths[0])


def _head(
    layout: OutputLayout, size: Size, strides: Sequence[int], table: Callable[[Blobs], Tensor], width: int
) -> Head:
    """A box is an offset and a logarithm of the size, unless the graph goes on to decode it."""
    is_decoded = all("BinaryOp" in layout.endings[blob] for blob in layout.shapes)
    screen = Screen(layout.shapes, table, lambda rows: rows[:, 4:5] * best(rows[:, 5:]))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        centres, sides = rows[:, :2], rows[:, 2:4]
        if not is_decoded:
            grid, steps = cells(size, strides, places)
            centres, sides = (grid + centres) * steps, grown(sides) * steps
        return Candidates.of(around(centres, sides), rows[:, 4:5] * rows[:, 5:])

    return Head(HeadName.YOLOX, HABITS, decode, width - 5, screen)
