"""YOLOv5 and YOLOX, whose rows are a box, the chance that it holds an object, and a score for each class."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    PYRAMIDS,
    STRIDES,
    Candidates,
    Head,
    cell_count,
    cells,
    distinct_strides,
    grid_shape,
    pyramid_of,
)
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

ANCHORS_A_CELL = 3
YOLOV5_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)


def match_yolox(layout: OutputLayout, size: Size) -> Head | None:
    """A row for each cell. Its box is an offset and a logarithm of the size, unless the graph goes on to decode it."""
    (blob, shape), *others = layout.shapes.items()
    if others or len(shape) != 2 or shape[1] < 6:
        return None
    if "Sigmoid" not in layout.endings[blob] and layout.given.head is not HeadName.YOLOX:
        return None
    strides = pyramid_of(size, shape[0], [*PYRAMIDS, *((stride,) for stride in STRIDES)])
    if not strides:
        return None
    screen = Screen([blob], lambda blobs: blobs[blob], _score)

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        if "BinaryOp" in layout.endings[blob]:
            return _candidates(rows[:, :2], rows[:, 2:4], rows)
        grid, steps = cells(size, strides, places)
        return _candidates((grid + rows[:, :2]) * steps, np.exp(rows[:, 2:4].clip(max=20)) * steps, rows)

    return Head(HeadName.YOLOX, decode, shape[1] - 5, screen=screen)


def match_yolov5(layout: OutputLayout, size: Size) -> Head | None:
    return _decoded(layout, size) or _by_level(layout, size)


def _decoded(layout: OutputLayout, size: Size) -> Head | None:
    """A row for each anchor of each cell, in pixels."""
    counts = {ANCHORS_A_CELL * cell_count(size, strides) for strides in PYRAMIDS}
    tables = [(blob, shape) for blob, shape in layout.shapes.items() if len(shape) == 2 and shape[0] in counts]
    if len(tables) != 1 or tables[0][1][1] < 6:
        return None
    [(blob, shape)] = tables
    screen = Screen([blob], lambda blobs: blobs[blob], _score)

    def decode(outputs: Outputs) -> Candidates:
        rows = screen.kept(outputs).rows
        return _candidates(rows[:, :2], rows[:, 2:4], rows)

    return Head(HeadName.YOLOV5, decode, shape[1] - 5, screen=screen)


def _by_level(layout: OutputLayout, size: Size) -> Head | None:
    """An output for each level, cut off before the anchors are applied."""
    levels = {
        stride: blob
        for stride in distinct_strides(size)
        for blob, shape in layout.shapes.items()
        if _columns(shape, size, stride) > 5
    }
    widths = {_columns(layout.shapes[blob], size, stride) for stride, blob in levels.items()}
    if not 1 < len(levels) == len(layout.shapes) or len(widths) != 1:
        return None
    [width] = widths
    sides = layout.given.anchors or YOLOV5_ANCHORS

    are_logits = not all("Sigmoid" in layout.endings[blob] for blob in levels.values())

    def table(blobs: Blobs) -> Tensor:
        """For each anchor, the cells of every level."""
        parts = [
            x.reshape(ANCHORS_A_CELL, -1, width)
            if x.shape[0] == ANCHORS_A_CELL
            else x.reshape(ANCHORS_A_CELL, width, -1).transpose(0, 2, 1)
            for x in blobs.values()
        ]
        return concat(parts, 1).reshape(-1, width)

    screen = Screen(levels.values(), table, lambda rows: _score(rows, are_logits))

    def decode(outputs: Outputs) -> Candidates:
        if len(sides) != 2 * ANCHORS_A_CELL * len(levels):
            raise InputError(f"the model's {len(levels)} levels need {6 * len(levels)} numbers in --anchors")
        places, rows = screen.kept(outputs)
        rows = sigmoid(rows) if are_logits else rows
        anchor, cell = np.divmod(places, cell_count(size, levels))
        grid, steps = cells(size, levels, cell)
        anchors = np.reshape(sides, (-1, ANCHORS_A_CELL, 2))[np.searchsorted(list(levels), steps[:, 0]), anchor]
        return _candidates((grid + 2 * rows[:, :2] - 0.5) * steps, (2 * rows[:, 2:4]) ** 2 * anchors, rows)

    return Head(HeadName.YOLOV5, decode, width - 5, anchors=sides, screen=screen)


def _columns(shape: Shape, size: Size, stride: int) -> int:
    """The values for each anchor, of (3 k, h, w), (3, h * w, k) or (3, h, w, k); 0 if the shape is none of them."""
    grid = grid_shape(size, stride)
    if shape[:-1] in ((ANCHORS_A_CELL, *grid), (ANCHORS_A_CELL, cell_count(size, [stride]))):
        return shape[-1]
    return shape[0] // ANCHORS_A_CELL if shape[1:] == grid and shape[0] % ANCHORS_A_CELL == 0 else 0


def _score(rows: Tensor, are_logits: bool = False) -> Tensor:
    return best(rows[:, 4:5], are_logits) * best(rows[:, 5:], are_logits)


def _candidates(centres: Array, sizes: Array, rows: Array) -> Candidates:
    return Candidates.of(around(centres, sizes), rows[:, 4:5] * rows[:, 5:])
