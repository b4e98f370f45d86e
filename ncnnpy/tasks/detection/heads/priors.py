"""SSD's head without its PriorBox layers: a row of offsets, of scores and perhaps of keypoints for each prior box."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.recipes import (
    BGR_CAFFE,
    RGB_IMAGENET,
    RGB_SIGNED,
)
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import (
    Anchors,
    Candidates,
    Habits,
    Head,
    cell_count,
    cells,
    grown,
    keypoints,
    squares,
)
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen
from ncnnpy.tasks.model_runner import OutputLayout, Outputs

CENTRE_VARIANCE, SIZE_VARIANCE = 0.1, 0.2


class Priors(NamedTuple):
    """The number of rows, and whether there are keypoints, tell these apart."""

    per_cell: dict[int, int]  # By stride.
    has_keypoints: bool
    known: Sequence[tuple[float, ...]]
    habits: Habits
    face: int = 1  # Which of the two scores is not the background's.


_ULTRAFACE = Habits("an UltraFace face detector", Size(320, 240), (RGB_SIGNED, BGR_CAFFE), Fit.STRETCH, 0.7, 0.3)
_RETINAFACE = Habits("a RetinaFace face detector", Size(640, 640), (BGR_CAFFE, RGB_SIGNED), conf=0.6, iou=0.4)
_SMALL = replace(_RETINAFACE, family="a small RetinaFace face detector", size=Size(320, 320))
_BLAZEFACE = replace(_SMALL, family="a BlazeFace face detector", recipes=(RGB_IMAGENET, BGR_CAFFE))
_ULTRAFACE_PRIORS = [squares(10, 16, 24, 32, 48, 64, 96, 128, 192, 256)]
_RETINAFACE_PRIORS = [squares(16, 32, 64, 128, 256, 512), squares(10, 20, 32, 64, 128, 256)]
KINDS = (
    Priors({8: 3, 16: 2, 32: 2, 64: 3}, False, _ULTRAFACE_PRIORS, _ULTRAFACE),
    Priors({8: 3, 16: 2, 32: 2, 64: 3}, True, _ULTRAFACE_PRIORS, _SMALL),
    Priors({8: 2, 16: 2, 32: 2}, False, _RETINAFACE_PRIORS, _RETINAFACE),
    Priors({8: 2, 16: 2, 32: 2}, True, _RETINAFACE_PRIORS, _RETINAFACE),
    Priors({8: 2, 16: 6}, False, [squares(16, 24, 32, 48, 64, 80, 96, 128)], _BLAZEFACE, face=0),
    Priors({8: 2, 16: 6}, True, [squares(8, 11, 14, 19, 26, 38, 64, 149)], _SMALL),
)


def match(layout: OutputLayout, size: Size) -> Head | None:
    blobs = sorted(layout.shapes, key=lambda blob: layout.shapes[blob][-1:])
    for kind in KINDS:
        count = sum(each * cell_count(size, [stride]) for stride, each in kind.per_cell.items())
        if [layout.shapes[blob] for blob in blobs] == [(count, 2), (count, 4)] + [(count, 10)] * kind.has_keypoints:
            return _head(layout, size, kind, blobs)
    return None


def _head(layout: OutputLayout, size: Size, kind: Priors, blobs: Sequence[str]) -> Head:
    anchors = Anchors(sum(kind.per_cell.values()), layout.given.anchors, kind.known)
    are_logits, is_decoded = "Softmax" not in layout.endings[blobs[0]], "BinaryOp" in layout.endings[blobs[1]]
    each = np.array(list(kind.per_cell.values()))
    counts = np.array([cell_count(size, [stride]) for stride in kind.per_cell])
    first_row, first_cell, first_anchor = (np.cumsum(x) - x for x in (each * counts, counts, each))

    def table(x: Blobs) -> Tensor:
        scores, *others = x.values()
        return concat([(scores.softmax(1) if are_logits else scores)[:, kind.face : kind.face + 1], *others], 1)

    screen = Screen(blobs, table, lambda rows: rows[:, :1])

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        if is_decoded:  # To corners, as shares of the input.
            points = keypoints(rows[:, 5:], np.zeros((1, 2)), np.array([size]))
            return Candidates.of(rows[:, 1:5] * (*size, *size), rows[:, :1], points)
        level = np.searchsorted(first_row, places, side="right") - 1
        cell, anchor = np.divmod(places - first_row[level], each[level])
        grid, steps = cells(size, kind.per_cell, first_cell[level] + cell)
        centres, sides = (grid + 0.5) * steps, anchors.sides[first_anchor[level] + anchor]
        if kind.habits is _ULTRAFACE:  # Only this family cuts its priors to the input's size.
            sides = np.minimum(sides, size)
        boxes = around(centres + CENTRE_VARIANCE * rows[:, 1:3] * sides, grown(SIZE_VARIANCE * rows[:, 3:5]) * sides)
        return Candidates.of(boxes, rows[:, :1], keypoints(rows[:, 5:], centres, CENTRE_VARIANCE * sides))

    return Head(HeadName.PRIORS, kind.habits, decode, 1, screen, anchors=None if is_decoded else anchors)
