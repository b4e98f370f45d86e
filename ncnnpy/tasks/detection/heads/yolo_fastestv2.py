"""YOLO-FastestV2: a cell has three boxes as YOLOv5's, their three chances, and one softmax over the classes."""

from __future__ import annotations

import numpy as np

from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_UNIT,
    RGB_UNIT,
)
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Anchors,
    Candidates,
    Habits,
    Head,
    cells,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("a YOLO-FastestV2 detector", Size(352, 352), (BGR_UNIT, RGB_UNIT), Fit.STRETCH, conf=0.3, iou=0.25)
ANCHORS = (12.64, 19.39, 37.88, 51.48, 55.71, 138.31, 126.91, 78.23, 131.57, 214.55, 279.92, 258.87)


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or levels.strides != (16, 32) or list(levels.endings) != [{"Sigmoid", "Softmax"}]:
        return None
    if (classes := levels.widths[0] - 15) < 1:
        return None
    anchors = Anchors(6, layout.given.anchors, [ANCHORS])

    def table(blobs: Blobs) -> Tensor:
        rows = levels.table(blobs)
        shared = rows[:, 15:].reshape(-1, 1, classes).broadcast_to(rows.shape[0], 3, classes)
        return concat([rows[:, :12].reshape(-1, 4), rows[:, 12:15].reshape(-1, 1), shared.reshape(-1, classes)], 1)

    screen = Screen(layout.shapes, table, lambda rows: rows[:, 4:5] * best(rows[:, 5:]))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, levels.strides, places // 3)
        sides = anchors.sides[3 * np.searchsorted(levels.strides, steps[:, 0]) + places % 3]
        boxes = around((grid + 2 * rows[:, :2] - 0.5) * steps, (2 * rows[:, 2:4]) ** 2 * sides)
        return Candidates.of(boxes, rows[:, 4:5] * rows[:, 5:])

    return Head(HeadName.YOLO_FASTESTV2, HABITS, decode, classes, screen, anchors=anchors)
