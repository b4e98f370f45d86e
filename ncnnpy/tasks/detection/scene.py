"""The test of a detector: a scene with the portrait at three sizes, and how right a set of boxes is about it.

Each size falls to another level or anchor of a detector, so that one wrong stride or anchor shows.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import LETTERBOX_GRAY
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.task import PASS
from ncnnpy.tasks.trial import samples

SIDE = 640
PORTRAITS = np.array([(0, 190, 384, 450), (440, 414, 192, 226), (150, 40, 82, 96)])
"""The left, top, width and height of each, the largest first."""
ESPRESSO = (410, 70, 220, 220)

# The model's keypoints that a sample knows, by how many it has: COCO's start with the nose and the left eye.
_KEYPOINTS = {5: (0, 1, 2, 3, 4), 6: (0, 1, 2), 17: (2, 1, 0)}
_KEYPOINT_SLACK = 0.2  # Of the face's width.
_LOOSE_OVERLAP = 0.55
_MOST_OTHERS = 8  # Ties, cups and spoons are fair finds.


class Subject(NamedTuple):
    name: str
    place: tuple[float, float, float, float]
    least_overlap: float


# Data sets agree less on where a face ends than on where a person does.
SUBJECTS = (Subject("face", samples.FACE_BOX, 0.65), Subject("person", samples.PERSON_BOX, 0.7))


class Finding(NamedTuple):
    score: float
    subject: str = ""
    label: int = 0
    """The class that the model gives the subject."""
    espresso: frozenset[int] = frozenset()
    """The classes that it gives to what it finds in the espresso's picture."""


@cache
def scene() -> Picture:
    pixels = np.full((SIDE, SIDE, 3), LETTERBOX_GRAY, np.uint8)
    pasted = [(samples.portrait(), place) for place in PORTRAITS.tolist()] + [(samples.espresso(), ESPRESSO)]
    for picture, (left, top, width, height) in pasted:
        pixels[top : top + height, left : left + width] = resized(picture.colour, Size(width, height))
    return Picture(pixels)


def in_scene(shares: Sequence[float] | Sequence[Sequence[float]]) -> Array:
    """Pairs of x and y in the portrait, as (3, n, 2) pixels in each of its copies."""
    return np.asarray(PORTRAITS[:, None, :2] + np.reshape(shares, (-1, 2)) * PORTRAITS[:, None, 2:])


def judge(boxes: Sequence[Box], are_own: bool = False) -> Finding:
    """The boxes come best first. If they `are_own`, decoded by the model, a loose fit is no sign of a misreading."""
    subjects = [x._replace(least_overlap=_LOOSE_OVERLAP) if are_own else x for x in SUBJECTS]
    return max(_judged(boxes, subject) for subject in subjects) if boxes else Finding(0.0)


def _judged(boxes: Sequence[Box], subject: Subject) -> Finding:
    overlaps = _overlaps(np.array([box.xyxy for box in boxes]), in_scene(subject.place).reshape(-1, 4))
    label = boxes[overlaps[:, :2].max(axis=1).argmax()].index
    mine = [row for row, box in enumerate(boxes) if box.index == label]
    # Each copy gets the surest box that is about it. A small model may miss some, but what it finds must be right.
    hits = {copy: rows[0] for copy in range(len(PORTRAITS)) if (rows := [x for x in mine if overlaps[x, copy] > 0.2])}
    if not hits.keys() & {0, 1}:
        return Finding(0.0)
    fit = [float(overlaps[row, copy]) for copy, row in hits.items()]
    strays = len(mine) - len(hits)
    points = [_keypoint_error(boxes[row], copy) for copy, row in hits.items()]
    is_right = (
        min(fit) >= subject.least_overlap
        and strays < len(hits)
        and len(boxes) - len(mine) <= _MOST_OTHERS
        and all(error is None or error < _KEYPOINT_SLACK for error in points)
    )
    sureness = sum(boxes[row].score for row in hits.values()) / len(PORTRAITS)
    quality = float(np.mean(fit)) * (0.4 + 0.6 * sureness) * (1 - 0.1 * min(strays, 9))
    if is_right and points[0] is not None:  # Keypoints in their places are no accident.
        quality = (quality + 1) / 2
    return Finding(PASS * (is_right + quality), subject.name, label, _in_espresso(boxes))


def _in_espresso(boxes: Sequence[Box]) -> frozenset[int]:
    corner, sides = np.reshape(ESPRESSO, (2, 2))
    overlaps = _overlaps(np.array([box.xyxy for box in boxes]), np.hstack([corner, corner + sides])[None])
    return frozenset(box.index for box, overlap in zip(boxes, overlaps[:, 0], strict=True) if overlap > 0.15)


def _keypoint_error(box: Box, copy: int) -> float | None:
    if not box.keypoints or not (order := _KEYPOINTS.get(len(box.keypoints))):
        return None
    (left, _), (right, _) = in_scene(samples.FACE_BOX)[copy]
    misses = np.array(box.keypoints)[list(order), :2] - in_scene(samples.FACE_POINTS)[copy, : len(order)]
    return float(np.abs(misses).max() / (right - left))


def _overlaps(these: Array, those: Array) -> Array:
    """The intersection over union of each of `these` with each of `those`."""
    a, b = these[:, None], those[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    areas = [(x[..., 2:] - x[..., :2]).clip(0).prod(axis=-1) for x in (a, b)]
    return np.asarray(shared / (areas[0] + areas[1] - shared))
