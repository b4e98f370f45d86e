"""One object that a detector found, in pixels of the original picture."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.tasks.result import Result


@dataclass(frozen=True, eq=False)
class Mask:
    """The pixels of an object. Only the part of the picture around it is stored."""

    patch: Array = field(repr=False)
    """(h, w) booleans."""
    corner: tuple[int, int]
    """The x and y of the patch's first pixel."""
    size: tuple[int, int]
    """The picture's width and height."""

    def to_array(self) -> Array:
        """Booleans for the whole picture."""
        (left, top), (height, width) = self.corner, self.patch.shape
        whole = np.zeros(self.size[::-1], bool)
        whole[top : top + height, left : left + width] = self.patch
        return whole

    def to_json(self) -> dict[str, Any]:
        """COCO's uncompressed run lengths: down each column in turn, starting with a run of background."""
        (left, top), (width, height) = self.corner, self.size
        columns = np.pad(self.patch, [(top, height - top - len(self.patch)), (0, 0)]).ravel(order="F")
        changes = np.flatnonzero(np.diff(columns, prepend=False, append=False)) + left * height
        counts = np.diff(changes[changes < width * height], prepend=0, append=width * height)
        return {"size": [height, width], "counts": counts.tolist()}


@dataclass(frozen=True)
class Box:
    index: int
    label: str
    score: float
    xyxy: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    mask: Mask | None = None
    keypoints: tuple[tuple[float, float, float], ...] | None = None
    """The x, y and score of each."""
    corners: tuple[tuple[float, float], ...] | None = None
    """The four of an oriented box, clockwise. `xyxy` is then the upright box around them."""
    then: Result | None = None
    """In a chain, what the second model said about this box."""

    def to_json(self) -> dict[str, Any]:
        entry = {"index": self.index, "label": self.label, "score": self.score, "xyxy": list(self.xyxy)}
        if self.mask:
            entry["mask"] = self.mask.to_json()
        for key, points in (("keypoints", self.keypoints), ("corners", self.corners)):
            if points:
                entry[key] = [list(point) for point in points]
        if self.then:
            entry["then"] = self.then.to_json()
        return entry
