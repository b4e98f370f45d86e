"""NanoDet: class scores for each cell, and a distribution over the distance to each edge of its box."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Candidates,
    Head,
    cell_count,
    cells,
    distances,
    distinct_strides,
    grid_shape,
    pyramid_of,
)
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

EDGE_LOGITS = 32
PLUS_STRIDES = (8, 16, 32, 64)


def match(layout: OutputLayout, size: Size) -> Head | None:
    return _joined(layout, size) if len(layout.shapes) == 1 else _by_level(layout, size)


def _joined(layout: OutputLayout, size: Size) -> Head | None:
    """One output, with a row of scores and edges for each cell of every level."""
    [(blob, shape)] = layout.shapes.items()
    named = layout.given.head is HeadName.NANODET
    if len(shape) != 2 or shape[1] <= EDGE_LOGITS or not (named or "Sigmoid" in layout.endings[blob]):
        return None
    strides = pyramid_of(size, shape[0]) if named else pyramid_of(size, shape[0], [PLUS_STRIDES])
    if not strides:
        return None
    are_logits = "Sigmoid" not in layout.endings[blob]
    return _head(size, strides, shape[1] - EDGE_LOGITS, [blob], lambda blobs: blobs[blob], are_logits)


def _by_level(layout: OutputLayout, size: Size) -> Head | None:
    """Two outputs for each level, of which the scores come from a sigmoid."""
    levels: dict[int, tuple[str, str]] = {}
    for stride in distinct_strides(size):
        blobs = [blob for blob, shape in layout.shapes.items() if _columns(shape, size, stride)]
        squashed = [blob for blob in blobs if "Sigmoid" in layout.endings[blob]]
        if len(blobs) == 2 and len(squashed) == 1:
            levels[stride] = squashed[0], next(blob for blob in blobs if blob not in squashed)
    widths = {tuple(_columns(layout.shapes[x], size, stride) for x in pair) for stride, pair in levels.items()}
    if 2 * len(levels) != len(layout.shapes) or len(widths) != 1:
        return None
    [(classes, edge_logits)] = widths
    if edge_logits % 4 or edge_logits == 4:
        return None

    def table(blobs: Blobs) -> Tensor:
        parts = [concat([_rows(blobs[blob], size, stride) for blob in pair], 1) for stride, pair in levels.items()]
        return concat(parts, 0)

    return _head(size, list(levels), classes, layout.shapes, table, are_logits=False)


def _head(
    size: Size,
    strides: Sequence[int],
    classes: int,
    blobs: Iterable[str],
    table: Callable[[Blobs], Tensor],
    are_logits: bool,
) -> Head:
    """`table` has a row for each cell: the scores, and then the edges."""
    # NanoDet-Plus, which added the fourth level, measures from a cell's corner; the first NanoDet from its centre.
    offset = 0 if len(strides) == len(PLUS_STRIDES) else 0.5
    screen = Screen(blobs, table, lambda rows: best(rows[:, :classes], are_logits))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        (grid, steps), reach, scores = cells(size, strides, places), distances(rows[:, classes:]), rows[:, :classes]
        origins = grid + offset
        boxes = np.concatenate([origins - reach[:, :2], origins + reach[:, 2:]], axis=1) * steps
        return Candidates.of(boxes, sigmoid(scores) if are_logits else scores)

    return Head(HeadName.NANODET, decode, classes, fit=Fit.STRETCH, conf=0.4, iou=0.5, screen=screen)


def _columns(shape: Shape, size: Size, stride: int) -> int:
    """How many values an output has for each cell of a grid, as (k, h, w), (h, w, k) or (h * w, k); 0 if it is none."""
    grid = grid_shape(size, stride)
    if shape[1:] == grid:
        return shape[0]
    return shape[-1] if shape[:-1] in (grid, (cell_count(size, [stride]),)) else 0


def _rows(x: Tensor, size: Size, stride: int) -> Tensor:
    planes_first = x.shape[1:] == grid_shape(size, stride)
    return x.reshape(x.shape[0], -1).transpose(1, 0) if planes_first else x.reshape(-1, x.shape[-1])
