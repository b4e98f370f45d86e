"""Poses: boxes with keypoints."""

from __future__ import annotations

from collections.abc import Iterator

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detect, with_keypoints
from ncnnpy.tasks.detection.heads.head import Candidates


class Pose(Detect):
    name = TaskName.POSE
    needs = "an Ultralytics head with that many --keypoints"

    def complete(
        self, boxes: list[Box], found: Candidates, prototypes: Array | None, framing: Framing
    ) -> Iterator[Box]:
        shape = self.settings.settle("keypoints", (found.extras.shape[1] // 3, 3))
        return with_keypoints(boxes, found.extras.reshape(-1, *shape), framing)
