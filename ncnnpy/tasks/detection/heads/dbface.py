"""DBFace: a heat map of faces' centres, and maps of the distances to their edges and to five keypoints."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.settings.recipes import (
    BGR_IMAGENET,
    RGB_IMAGENET,
)
from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Habits,
    Head,
    cells,
    grid_shape,
    grown,
    keypoints,
    reaching,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

HABITS = Habits("a DBFace face detector", Size(640, 640), (RGB_IMAGENET, BGR_IMAGENET), conf=0.4, iou=0.3)
STRIDE = 4


def match(layout: OutputLayout, size: Size) -> Head | None:
    levels = levels_of(layout, size)
    if levels is None or (levels.strides, levels.widths) != ((STRIDE,), (1, 4, 10)):
        return None
    heat, is_pooled = levels.parts[0][0].blob, levels.endings[0] == {"Pooling"}
    if not (is_pooled or levels.endings[0] == {"Sigmoid"}) or layout.shapes[heat][1:] != grid_shape(size, STRIDE):
        return None

    def table(blobs: Blobs) -> Tensor:
        if not is_pooled:
            return levels.table(blobs)
        # The graph has spread each peak over 3x3 cells. Taking the least of each 3x3 leaves the middle one.
        return levels.table({**blobs, heat: -(-blobs[heat]).pool(Reducer.MAX, (3, 3), (1, 1), [(1, 1), (1, 1)])})

    screen = Screen(layout.shapes, table, lambda rows: rows[:, :1])

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, [STRIDE], places)
        # All the xs come before the ys, on a scale that is linear up to 1 and then exponential.
        values = 4 * rows[:, 5:].reshape(-1, 2, 5).transpose(0, 2, 1).reshape(-1, 10)
        offsets = np.where(abs(values) < 1, values * math.e, np.sign(values) * grown(abs(values)))
        return Candidates.of(reaching(grid, rows[:, 1:5]) * steps, rows[:, :1], keypoints(offsets, grid * steps, steps))

    return Head(HeadName.DBFACE, HABITS, decode, 1, screen)
