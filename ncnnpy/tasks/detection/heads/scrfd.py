"""SCRFD: on each level a score, the distances to four edges and perhaps five keypoints, once or twice a cell."""

from __future__ import annotations

from ncnnpy.settings.recipes import (
    RGB_IMAGENET,
    RGB_SIGNED,
    RGB_UNIT,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Habits,
    Head,
    cells,
    keypoints,
    reaching,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Screen
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("an SCRFD face detector", Size(640, 640), (RGB_SIGNED, RGB_IMAGENET, RGB_UNIT), conf=0.5)


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or len(levels.strides) < 3 or levels.widths not in ((1, 4), (1, 4, 10), (2, 8), (2, 8, 20)):
        return None
    if levels.endings[0] != {"Sigmoid"}:
        return None
    each = levels.widths[0]
    screen = Screen(layout.shapes, lambda blobs: levels.table(blobs, anchors=each), lambda rows: rows[:, :1])

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, levels.strides, places // each)
        points = keypoints(rows[:, 5:], grid * steps, steps)
        return Candidates.of(reaching(grid, rows[:, 1:5]) * steps, rows[:, :1], points)

    return Head(HeadName.SCRFD, HABITS, decode, 1, screen)
