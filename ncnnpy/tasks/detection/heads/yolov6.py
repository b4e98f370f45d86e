"""YOLOv6 by level: a cell has class scores from a sigmoid, and then the distances to four edges."""

from __future__ import annotations

from dataclasses import replace

from ncnnpy.settings.recipes import (
    BGR_UNIT,
    RGB_UNIT,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Habits,
    Head,
    cells,
    reaching,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("a YOLOv6 detector", Size(640, 640), (RGB_UNIT, BGR_UNIT), conf=0.4)
LITE_HABITS = replace(HABITS, size=Size(320, 320))
"""The small models are those with a fourth level."""


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or len(levels.strides) < 3 or len(levels.widths) != 1 or not levels.endings[0] > {"Sigmoid"}:
        return None
    if (classes := levels.widths[0] - 4) < 1:
        return None
    screen = Screen(layout.shapes, levels.table, lambda rows: best(rows[:, :classes]))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, levels.strides, places)
        return Candidates.of(reaching(grid + 0.5, rows[:, classes:]) * steps, rows[:, :classes])

    return Head(HeadName.YOLOV6, LITE_HABITS if len(levels.strides) == 4 else HABITS, decode, classes, screen)
