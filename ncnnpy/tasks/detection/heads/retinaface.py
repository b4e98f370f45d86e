"""InsightFace's RetinaFace, from MXNet: scores, boxes and five keypoints for two anchors a cell, on three levels."""

from __future__ import annotations

import numpy as np

from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_CAFFE,
    RGB_LEVELS,
    RGB_SIGNED,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Anchors,
    Candidates,
    Habits,
    Head,
    cells,
    grown,
    keypoints,
    squares,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("a RetinaFace face detector", Size(640, 640), (RGB_LEVELS, BGR_CAFFE, RGB_SIGNED), conf=0.8, iou=0.4)
ANCHORS = squares(32, 16, 128, 64, 512, 256)
CENTRE = 8
"""On every level, the anchors lie this many pixels into their cell."""


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or levels.strides != (8, 16, 32) or levels.widths not in ((4, 8), (4, 8, 20)):
        return None
    if levels.endings[0] != {"Softmax"}:
        return None
    anchors = Anchors(6, layout.given.anchors, [ANCHORS])

    def table(blobs: Blobs) -> Tensor:
        faces = levels.rows(blobs, 0)[:, 2:].reshape(-1, 1)  # The first two are the background's.
        return concat([faces, levels.table(blobs, range(1, len(levels.widths)), anchors=2)], 1)

    screen = Screen(layout.shapes, table, lambda rows: rows[:, :1])

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, levels.strides, places // 2)
        sides = anchors.sides[2 * np.searchsorted(levels.strides, steps[:, 0]) + places % 2]
        centres = grid * steps + CENTRE
        boxes = around(centres + rows[:, 1:3] * sides, grown(rows[:, 3:5]) * sides)
        return Candidates.of(boxes, rows[:, :1], keypoints(rows[:, 5:], centres, sides))

    return Head(HeadName.RETINAFACE, HABITS, decode, 1, screen, anchors=anchors)
