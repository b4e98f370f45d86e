"""YOLOv5 and YOLOv7: for three anchors a cell, a box, the chance that it holds an object, and the classes' scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_UNIT,
    RGB_UNIT,
)
from ncnnpy.settings.settings import HeadName, Size, TaskName
from ncnnpy.tasks.detection.heads.head import (
    Anchors,
    Candidates,
    Habits,
    Head,
    are_bare,
    cell_count,
    cells,
    grid_shape,
    keypoints,
    pyramid_of,
    scored_keypoints,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

HABITS = Habits("a YOLOv5 or YOLOv7 detector", Size(640, 640), (RGB_UNIT, BGR_UNIT))
FACE_HABITS = replace(HABITS, family="a YOLOv5 or YOLOv7 face detector", conf=0.5)
ANCHORS_A_CELL = 3
ANCHORS = (
    (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326),  # YOLOv5
    (12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401),  # YOLOv7
    (19, 27, 44, 40, 38, 94, 96, 68, 86, 152, 180, 137, 140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792),
    (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319),  # YOLOv3-tiny
)
FACE_ANCHORS = (
    (4, 5, 8, 10, 13, 16, 23, 29, 43, 55, 73, 105, 146, 217, 231, 300, 335, 433),  # YOLOv5-face
    (4, 5, 6, 8, 10, 12, 15, 19, 23, 30, 39, 52, 72, 97, 123, 164, 209, 297),  # YOLOv7-face
    (5, 6, 10, 13, 21, 26, 55, 72, 225, 304, 438, 553),  # YOLOv5-face's BlazeFace
)
V5_FACE_WIDTH, V7_FACE_WIDTH = 16, 21
"""YOLOv5-face has five pairs before its one class. YOLOv7-face has five triples after it."""


class AnchorTable(NamedTuple):
    """The outputs as a table with a row for each anchor of each cell."""

    blobs: Iterable[str]
    table: Callable[[Blobs], Tensor]
    width: int
    strides: Sequence[int] | None = None  # None if the graph has decoded the boxes to pixels.
    are_logits: bool = False


def match(layout: OutputLayout, size: Size) -> Head | None:
    if (rows := _rows(layout, size)) is None:
        return None
    quarter = grid_shape(size, 4)
    prototypes = next((x for x, shape in layout.shapes.items() if x not in rows.blobs and shape[1:] == quarter), None)
    end = rows.width - (layout.shapes[prototypes][0] if prototypes else 0)
    if end < 6:
        return None
    head = _head(layout, size, rows, slice(5, end), ANCHORS, lambda found, *_: found[:, end:])
    return replace(head, task=TaskName.SEGMENT, prototypes=prototypes) if prototypes else head


def match_face(layout: OutputLayout, size: Size) -> Head | None:
    """By their shapes alone, the keypoints could be more classes."""
    rows = _rows(layout, size)
    if rows is None or rows.width not in (V5_FACE_WIDTH, V7_FACE_WIDTH) or (rows.strides and not rows.are_logits):
        return None

    def points(found: Array, corners: Array, steps: Array, sides: Array) -> Array:
        if rows.width == V5_FACE_WIDTH:
            return keypoints(found[:, 5:15], corners, sides)
        if not rows.strides:
            return found[:, 6:]
        values = found[:, 6:].copy()
        values[:, 2::3] = sigmoid(values[:, 2::3])
        return scored_keypoints(values, corners - steps / 2, 2 * steps)

    face = slice(15, 16) if rows.width == V5_FACE_WIDTH else slice(5, 6)
    head = _head(layout, size, rows, face, FACE_ANCHORS, points)
    return replace(head, name=HeadName.YOLOV5_FACE, habits=FACE_HABITS)


def _rows(layout: OutputLayout, size: Size) -> AnchorTable | None:
    for blob, shape in layout.shapes.items():
        strides = len(shape) == 2 and shape[0] % ANCHORS_A_CELL == 0 and pyramid_of(size, shape[0] // ANCHORS_A_CELL)
        if strides:
            return _joined(layout, size, blob, strides)
    levels = levels_of(layout, size)
    if levels is None or len(levels.strides) < 2 or len(levels.widths) != 1 or levels.widths[0] % ANCHORS_A_CELL:
        return None
    endings = levels.endings[0]
    if "Softmax" in endings or (endings > {"Sigmoid"} and not layout.given.head):  # All of a row is squashed, or none.
        return None
    width, are_logits = levels.widths[0] // ANCHORS_A_CELL, "Sigmoid" not in endings
    return AnchorTable(
        layout.shapes, lambda x: levels.table(x, anchors=ANCHORS_A_CELL), width, levels.strides, are_logits
    )


def _joined(layout: OutputLayout, size: Size, blob: str, strides: Sequence[int]) -> AnchorTable:
    """One output, in which each level has all its cells for one anchor, and then for the next."""
    width, endings = layout.shapes[blob][1], layout.endings[blob]
    if not are_bare(endings):
        return AnchorTable([blob], lambda blobs: blobs[blob], width)
    ends = [ANCHORS_A_CELL * cell_count(size, strides[:n]) for n in range(len(strides) + 1)]

    def table(blobs: Blobs) -> Tensor:
        levels = [blobs[blob][ends[n] : ends[n + 1]].reshape(ANCHORS_A_CELL, -1, width) for n in range(len(strides))]
        return concat(levels, 1).transpose(1, 0, 2).reshape(-1, width)

    return AnchorTable([blob], table, width, strides, "Sigmoid" not in endings)


def _head(
    layout: OutputLayout,
    size: Size,
    rows: AnchorTable,
    classes: slice,
    known: Iterable[tuple[float, ...]],
    extras: Callable[[Array, Array, Array, Array], Array],
) -> Head:
    """`extras` takes the kept rows, and in pixels their cells' corners, their strides and their anchors."""
    strides, are_logits = rows.strides, rows.are_logits
    anchors = Anchors(ANCHORS_A_CELL * len(strides), layout.given.anchors, known) if strides else None
    screen = Screen(rows.blobs, rows.table, lambda x: best(x[:, 4:5], are_logits) * best(x[:, classes], are_logits))

    def decode(outputs: Outputs) -> Candidates:
        places, found = screen.kept(outputs)
        values = sigmoid(found) if are_logits else found
        scores = values[:, 4:5] * values[:, classes]
        if not (strides and anchors):
            one = np.ones((1, 2))
            return Candidates.of(around(found[:, :2], found[:, 2:4]), scores, extras(found, 0 * one, one, one))
        cell, anchor = np.divmod(places, ANCHORS_A_CELL)
        grid, steps = cells(size, strides, cell)
        sides = anchors.sides[ANCHORS_A_CELL * np.searchsorted(strides, steps[:, 0]) + anchor]
        boxes = around((grid + 2 * values[:, :2] - 0.5) * steps, (2 * values[:, 2:4]) ** 2 * sides)
        return Candidates.of(boxes, scores, extras(found, grid * steps, steps, sides))

    return Head(HeadName.YOLOV5, HABITS, decode, classes.stop - classes.start, screen, anchors=anchors)
