"""Poses: boxes with keypoints."""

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


class Pose(Detect):
    name = TaskName.POSE
    needs = "an Ultralytics head with that many --keypoints"

    def complete(
        self, boxes: list[Box], found: Candidates, prototypes: Array | None, framing: Framing
    ) -> Iterator[Box]:
        shape = self.settings.settle("keypoints", (found.extras.shape[1] // 3, 3))
        for box, points in zip(boxes, found.extras.reshape(-1, *shape), strict=True):
            places = framing.to_picture(points[:, :2]).clip(0, framing.picture.size)
            scores = points[:, 2] if shape[1] == 3 else np.ones(len(points))
            yield dataclasses.replace(box, keypoints=tuple(map(tuple, np.column_stack([places, scores]).tolist())))
