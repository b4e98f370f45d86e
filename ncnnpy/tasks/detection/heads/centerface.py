"""CenterFace: a heat map of faces' centres, and maps of their sizes, offsets and keypoints. Each pair has y first."""

from __future__ import annotations

from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    RGB_LEVELS,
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

HABITS = Habits("a CenterFace face detector", Size(640, 640), (RGB_LEVELS,), conf=0.5, iou=0.3)
STRIDE = 4


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or (levels.strides, levels.widths) != ((STRIDE,), (1, 2, 2, 10)):
        return None
    if levels.endings[0] != {"Sigmoid"}:
        return None
    screen = Screen(layout.shapes, levels.table, lambda rows: rows[:, :1])

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, _ = cells(size, [STRIDE], places)
        pairs = rows[:, 1:].reshape(-1, 7, 2)[..., ::-1]
        sides = grown(pairs[:, 0]) * STRIDE
        boxes = around((grid + 0.5 + pairs[:, 1]) * STRIDE, sides)
        return Candidates.of(boxes, rows[:, :1], keypoints(pairs[:, 2:].reshape(-1, 10), boxes[:, :2], sides))

    return Head(HeadName.CENTERFACE, HABITS, decode, 1, screen)
