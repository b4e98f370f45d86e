"""Segmentation: a mask for each object that a detector finds, or else a class for each pixel."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.labels import Labels
from ncnnpy.settings.settings import Fit, Size, TaskName
from ncnnpy.tasks.detection.boxes import Box, Mask
from ncnnpy.tasks.detection.detect import Detect
from ncnnpy.tasks.detection.heads import find_head
from ncnnpy.tasks.detection.heads.head import Candidates
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, not_finite

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

COARSEST_STRIDE = 8


@dataclass(frozen=True, eq=False)
class Segmentation(Result):
    indices: Array = field(repr=False)
    """The class of each pixel of the picture: (h, w)."""
    labels: tuple[str, ...] = field(repr=False)

    def _shares(self) -> list[tuple[int, float]]:
        """The classes that occur and their share of the picture, the largest first."""
        shares = np.bincount(self.indices.ravel()) / self.indices.size
        return [(int(i), float(shares[i])) for i in np.argsort(-shares, kind="stable") if shares[i]]

    def _json(self) -> dict[str, Any]:
        size = self.indices.shape[1], self.indices.shape[0]
        return {
            "regions": [
                {
                    "index": i,
                    "label": self.labels[i],
                    "share": x,
                    "mask": Mask(self.indices == i, (0, 0), size).to_json(),
                }
                for i, x in self._shares()
            ]
        }

    def _rows(self) -> list[tuple[str, ...]]:
        return [(f"{share:.1%}", str(i), self.labels[i]) for i, share in self._shares()]

    def _paint(self, canvas: Canvas) -> None:
        shown = [i for i, _ in self._shares() if i or self.labels[0].lower() not in ("class 0", "background")]
        for i in shown:
            canvas.tint(self.indices == i, (0, 0), i)
        canvas.legend([(self.labels[i], i) for i in shown])


class Segment(Detect):
    name = TaskName.SEGMENT
    needs = "an Ultralytics head with mask prototypes, or a map of scores for each class"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        shape = next(iter(layout.shapes.values()))
        if layout.size is None or len(shape) != 3 or set(layout.shapes.values()) != {shape}:
            return super().suits(layout)
        labelled = layout.given.labels is not None and len(layout.given.labels.names) == shape[0]
        is_fine = layout.size.height <= shape[1] * COARSEST_STRIDE <= layout.size.height * COARSEST_STRIDE
        return is_fine and shape[0] > 1 and (labelled or shape[0] != 3)

    def fits(self, labels: Labels) -> bool:
        layout = self.runner.layout()
        return super().fits(labels) if find_head(layout) else len(labels.names) == next(iter(layout.shapes.values()))[0]

    def size(self, picture: Picture) -> Size:
        return super().size(picture) if find_head(self.runner.layout()) else self.runner.size_for(picture.size)

    def usual_fit(self, size: Size) -> Fit:
        return super().usual_fit(size) if self.head(size) else Fit.STRETCH

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Result:
        framing = self.seen(framing)
        if self.head(framing.size) or find_head(layout := self.runner.layout_of(outputs, framing.size)):
            return super().decode(outputs, framing, call)
        if call.classes is not None:
            raise InputError("every pixel of this model's map has a class, so classes cannot be chosen")
        scores = self.first(outputs)
        if scores.ndim != 3:
            raise self.unreadable(layout)
        if len(scores) == 1:
            # One map holds the object's probability, or its logit.
            threshold = self.threshold(0.5, call) if "Sigmoid" in layout.endings[next(iter(outputs))] else 0
            names = ("background", *self.settings.names(1))
            return Segmentation(
                self.name.value, outputs, framing.picture, np.uint8(1) * (framing.back(scores[0]) > threshold), names
            )
        return Segmentation(
            self.name.value, outputs, framing.picture, _winners(scores, framing), self.settings.names(len(scores))
        )

    def complete(
        self, boxes: list[Box], found: Candidates, prototypes: Array | None, framing: Framing
    ) -> Iterator[Box]:
        """A mask is where a mix of the prototypes is positive, within the box. An object with none is dropped."""
        assert prototypes is not None
        for box, mix in zip(boxes, found.extras, strict=True):
            left, top, right, bottom = (math.ceil(edge - 0.5) for edge in box.xyxy)
            plane = np.tensordot(mix, prototypes, 1)
            if not np.isfinite(plane).all():
                raise not_finite("with the mask prototypes")
            patch = framing.back(plane, range(left, right), range(top, bottom)) > 0
            if patch.any():
                yield dataclasses.replace(box, mask=Mask(patch, (left, top), framing.picture.size))


def _winners(scores: Array, framing: Framing) -> Array:
    """The best class at each pixel of the picture. Only maps that win somewhere are enlarged, one at a time."""
    best = np.full(framing.picture.size[::-1], -np.inf, np.float32)
    indices = np.zeros(best.shape, np.min_scalar_type(len(scores)))
    for index in np.unique(scores.argmax(axis=0)):
        plane = framing.back(scores[index])
        indices[plane > best] = index
        np.maximum(best, plane, out=best)
    return indices
