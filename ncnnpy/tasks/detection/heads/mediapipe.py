"""MediaPipe's BlazeFace and palm detector: a logit for each anchor, and its box and keypoints in pixels from there."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.tensor import concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import RGB_SIGNED, RGB_UNIT
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import Candidates, Habits, Head, cell_count, cells, keypoints
from ncnnpy.tasks.detection.heads.screen import Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

# By the width of a row: a face has six keypoints and a palm seven.
HABITS = {
    16: Habits("a MediaPipe face detector", Size(128, 128), (RGB_SIGNED, RGB_UNIT), conf=0.6, iou=0.3),
    18: Habits("a MediaPipe palm detector", Size(192, 192), (RGB_UNIT, RGB_SIGNED), conf=0.5, iou=0.3),
}
VARIANTS = (({8: 2, 16: 6}, 1.0), ({16: 2, 32: 6}, 2.0), ({4: 1}, 1.5))
"""The anchors of a cell by stride, and how many times the usual size such a model takes."""


def match(layout: OutputLayout, size: Size) -> Head | None:
    blobs = sorted(layout.shapes, key=lambda blob: layout.shapes[blob][-1:])
    for each, times in VARIANTS:
        repeats = np.repeat(list(each.values()), [cell_count(size, [stride]) for stride in each])
        for width, habits in HABITS.items():
            if [layout.shapes[blob] for blob in blobs] == [(repeats.sum(), 1), (repeats.sum(), width)]:
                usual = replace(habits, size=Size(*(int(side * times) for side in habits.size)))
                return _head(layout, size, usual, blobs, list(each), repeats.cumsum())
    return None


def _head(layout: OutputLayout, size: Size, habits: Habits, blobs: list[str], strides: list[int], ends: Array) -> Head:
    """`ends` has, for each cell, the row after its last."""
    are_logits = "Sigmoid" not in layout.endings[blobs[0]]
    screen = Screen(blobs, lambda x: concat(list(x.values()), 1), lambda rows: best(rows[:, :1], are_logits))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, strides, np.searchsorted(ends, places, side="right"))
        centres, scores = (grid + 0.5) * steps, sigmoid(rows[:, :1]) if are_logits else rows[:, :1]
        points = keypoints(rows[:, 5:], centres, np.ones((1, 2)))
        return Candidates.of(around(centres + rows[:, 1:3], rows[:, 3:5]), scores, points)

    return Head(HeadName.MEDIAPIPE, habits, decode, 1, screen)
