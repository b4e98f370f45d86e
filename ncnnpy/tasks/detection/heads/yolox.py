"""YOLOX: a row for each cell, with a box, the chance that it holds an object, and a score for each class."""

from __future__ import annotations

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
from ncnnpy.tasks.detection.heads.screen import Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

# Its first release took ImageNet's pixels. The first YOLOv6 has the same head, and YOLOv5's pixels.
HABITS = Habits("a YOLOX detector", Size(416, 416), (BGR_LEVELS, RGB_IMAGENET, RGB_UNIT))


def match(layout: OutputLayout, size: Size) -> Head | None:
    """A box is an offset and a logarithm of the size, unless the graph goes on to decode it."""
    (blob, shape), *others = layout.shapes.items()
    if others or len(shape) != 2 or shape[1] < 6:
        return None
    if "Sigmoid" not in layout.endings[blob] and layout.given.head is not HeadName.YOLOX:
        return None
    strides = pyramid_of(size, shape[0], [*PYRAMIDS, *((stride,) for stride in STRIDES)])
    if not strides:
        return None
    screen = Screen([blob], lambda blobs: blobs[blob], lambda rows: rows[:, 4:5] * best(rows[:, 5:]))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        centres, sides = rows[:, :2], rows[:, 2:4]
        if "BinaryOp" not in layout.endings[blob]:
            grid, steps = cells(size, strides, places)
            centres, sides = (grid + centres) * steps, grown(sides) * steps
        return Candidates.of(around(centres, sides), rows[:, 4:5] * rows[:, 5:])

    return Head(HeadName.YOLOX, HABITS, decode, shape[1] - 5, screen)
