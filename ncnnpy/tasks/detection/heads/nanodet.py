"""NanoDet and PicoDet: class scores for each cell, and a distribution over the distance to each edge of its box."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ncnnpy.graph.tensor import Tensor
from ncnnpy.settings.recipes import (
    BGR_IMAGENET,
    BGR_SIGNED,
    RGB_IMAGENET,
)
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    PYRAMIDS,
    Candidates,
    Habits,
    Head,
    cells,
    distances,
    pyramid_of,
    reaching,
)
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid

HABITS = Habits("a NanoDet detector", Size(320, 320), (BGR_IMAGENET, RGB_IMAGENET, BGR_SIGNED), Fit.STRETCH, 0.4, 0.5)
PLUS_HABITS = replace(HABITS, family="a NanoDet-Plus detector", size=Size(416, 416))
PICODET_HABITS = replace(PLUS_HABITS, family="a PicoDet detector", recipes=(RGB_IMAGENET, BGR_IMAGENET))
EDGE_LOGITS = 32
LEAST_BINS = 5
PLUS_STRIDES = (8, 16, 32, 64)


class CellTable(NamedTuple):
    """The outputs as a table with a row for each cell: the scores, and then the edges."""

    table: Callable[[Blobs], Tensor]
    strides: Sequence[int]
    classes: int
    are_logits: bool = False


def match(layout: OutputLayout, size: Size) -> Head | None:
    """NanoDet-Plus, which added the fourth level, measures from a cell's corner; the first NanoDet from its centre."""
    if (rows := _rows(layout, size)) is None:
        return None
    habits, offset = (PLUS_HABITS, 0.0) if len(rows.strides) == len(PLUS_STRIDES) else (HABITS, 0.5)
    return _head(HeadName.NANODET, habits, layout, size, rows, offset)


def match_picodet(layout: OutputLayout, size: Size) -> Head | None:
    """It has the shapes of NanoDet-Plus, but measures from a cell's centre."""
    rows = _rows(layout, size)
    if rows is None or (len(rows.strides) != len(PLUS_STRIDES) and not layout.given.head):
        return None
    return _head(HeadName.PICODET, PICODET_HABITS, layout, size, rows, 0.5)


def _rows(layout: OutputLayout, size: Size) -> CellTable | None:
    return _joined(layout, size) if len(layout.shapes) == 1 else _by_level(layout, size)


def _joined(layout: OutputLayout, size: Size) -> CellTable | None:
    """One output for all levels."""
    [(blob, shape)] = layout.shapes.items()
    named, are_logits = layout.given.head is not None, "Sigmoid" not in layout.endings[blob]
    if len(shape) != 2 or shape[1] <= EDGE_LOGITS or (are_logits and not named):
        return None
    strides = pyramid_of(size, shape[0], PYRAMIDS if named else [PLUS_STRIDES])
    return CellTable(lambda blobs: blobs[blob], strides, shape[1] - EDGE_LOGITS, are_logits) if strides else None


def _by_level(layout: OutputLayout, size: Size) -> CellTable | None:
    """For each level, one output with both, or two of which the scores come from a sigmoid or from its root."""
    if (levels := levels_of(layout, size)) is None:
        return None
    if len(levels.widths) == 1:
        # A width that three anchors could share is more likely YOLOv5's.
        is_likely = layout.given.head or (levels.strides == PLUS_STRIDES and levels.widths[0] % 3)
        classes, are_logits = levels.widths[0] - EDGE_LOGITS, "Sigmoid" not in levels.endings[0]
        return CellTable(levels.table, levels.strides, classes, are_logits) if is_likely and classes > 0 else None
    squashed = [kind for kind, endings in enumerate(levels.endings) if endings & {"Sigmoid", "UnaryOp"}]
    if len(levels.widths) != 2 or len(squashed) != 1:
        return None
    scores, edges = squashed[0], 1 - squashed[0]
    if levels.widths[edges] % 4 or levels.widths[edges] < 4 * LEAST_BINS:
        return None
    return CellTable(lambda blobs: levels.table(blobs, [scores, edges]), levels.strides, levels.widths[scores])


def _head(name: HeadName, habits: Habits, layout: OutputLayout, size: Size, rows: CellTable, offset: float) -> Head:
    table, strides, classes, are_logits = rows
    screen = Screen(layout.shapes, table, lambda found: best(found[:, :classes], are_logits))

    def decode(outputs: Outputs) -> Candidates:
        places, found = screen.kept(outputs)
        (grid, steps), scores = cells(size, strides, places), found[:, :classes]
        boxes = reaching(grid + offset, distances(found[:, classes:])) * steps
        return Candidates.of(boxes, sigmoid(scores) if are_logits else scores)

    return Head(name, habits, decode, classes, screen)
