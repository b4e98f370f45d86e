"""Oriented boxes: each is turned about its centre by an angle."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detect
from ncnnpy.tasks.detection.heads.head import Candidates

CLOCKWISE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
TINY = 1e-7


class Oriented(Detect):
    name = TaskName.OBB
    needs = "an Ultralytics head with an angle"

    def complete(
        self, boxes: list[Box], found: Candidates, prototypes: Array | None, framing: Framing
    ) -> Iterator[Box]:
        centres, sides = _frames(found)
        for box, points in zip(boxes, framing.to_picture(centres[:, None] + CLOCKWISE @ sides), strict=True):
            around = np.clip([points.min(axis=0), points.max(axis=0)], 0, framing.picture.size)
            yield dataclasses.replace(
                box, xyxy=tuple(around.ravel().tolist()), corners=tuple(map(tuple, points.tolist()))
            )

    def survivors(self, found: Candidates, iou: float) -> Array:
        """Each box counts as the Gaussian with its mean and spread, and overlap is 1 less their Hellinger distance.

        That is ProbIoU (Llerena et al., 2021). As in Fast NMS, a box that is dropped can still drop others.
        """
        centres, sides = _frames(found)
        spreads = sides.transpose(0, 2, 1) @ sides / 12
        volumes = np.sqrt(np.linalg.det(spreads).clip(0))
        kept = np.ones(len(centres), bool)
        for i in range(len(centres)):
            worse = i + 1 + np.flatnonzero(kept[i + 1 :] & (found.classes[i + 1 :] == found.classes[i]))
            (xx, xy), (_, yy) = ((spreads[worse] + spreads[i]) / 2).transpose(1, 2, 0)
            (x, y), determinant = (centres[worse] - centres[i]).T, np.maximum(xx * yy - xy**2, TINY)
            apart = (yy * x**2 - 2 * xy * x * y + xx * y**2) / determinant
            likeness = np.exp(-apart / 8) * np.sqrt(volumes[worse] * volumes[i] / determinant)
            kept[worse] = 1 - np.sqrt((1 - likeness).clip(0)) < iou
        return np.flatnonzero(kept)


def _frames(found: Candidates) -> tuple[Array, Array]:
    """The (n, 2) centres, and the (n, 2, 2) vectors along each box's width and height."""
    first, last = np.hsplit(found.boxes.astype(np.float64), 2)
    cos, sin = np.cos(found.extras[:, 0]), np.sin(found.extras[:, 0])
    return (first + last) / 2, np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) * (last - first)[:, :, None]
