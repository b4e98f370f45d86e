"""YuNet, since 2023: on each level two scores, a box as YOLOX has it, and five keypoints."""

from __future__ import annotations

import numpy as np

from ncnnpy.graph.expr import Fn
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_LEVELS,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Habits,
    Head,
    cells,
    grown,
    keypoints,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Screen
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("a YuNet face detector", Size(640, 640), (BGR_LEVELS,), conf=0.6, iou=0.3)


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or levels.strides != (8, 16, 32) or levels.widths != (1, 1, 4, 10):
        return None
    if not levels.endings[0] == levels.endings[1] == {"Sigmoid"}:
        return None
    screen = Screen(layout.shapes, levels.table, lambda rows: (rows[:, :1] * rows[:, 1:2]).apply(Fn.SQRT))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, levels.strides, places)
        boxes = around(grid + rows[:, 2:4], grown(rows[:, 4:6])) * steps
        return Candidates.of(boxes, np.sqrt(rows[:, :1] * rows[:, 1:2]), keypoints(rows[:, 6:], grid * steps, steps))

    return Head(HeadName.YUNET, HABITS, decode, 1, screen)
