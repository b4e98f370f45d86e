"""FastestDet: one level, whose cells have the chance of an object, a box, and a softmax over the classes."""

from __future__ import annotations

import numpy as np

from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_UNIT,
    RGB_UNIT,
)
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Habits,
    Head,
    cells,
    grid_shape,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

HABITS = Habits("a FastestDet detector", Size(352, 352), (BGR_UNIT, RGB_UNIT), Fit.STRETCH, conf=0.65)
STRIDE = 16
OBJECT_POWER, CLASS_POWER = 0.6, 0.4


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or levels.strides != (STRIDE,) or len(levels.widths) != 1 or levels.widths[0] < 6:
        return None
    if not levels.endings[0] > {"Sigmoid", "Softmax"}:  # The box comes from a third layer.
        return None

    def score(rows: Tensor) -> Tensor:
        return rows[:, :1].apply(Fn.POW, OBJECT_POWER) * best(rows[:, 5:]).apply(Fn.POW, CLASS_POWER)

    screen = Screen(layout.shapes, levels.table, score)

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, _ = cells(size, [STRIDE], places)
        centres = (grid + np.tanh(rows[:, 1:3])) / grid_shape(size, STRIDE)[::-1]
        boxes = around(centres * size, sigmoid(rows[:, 3:5]) * size)
        return Candidates.of(boxes, rows[:, :1] ** OBJECT_POWER * rows[:, 5:] ** CLASS_POWER)

    return Head(HeadName.FASTESTDET, HABITS, decode, levels.widths[0] - 5, screen)
