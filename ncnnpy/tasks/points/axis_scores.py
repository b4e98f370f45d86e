"""SimCC, as in RTMPose: for each point, one row of scores along the input's width and one along its height."""

from __future__ import annotations

from itertools import permutations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings import recipes
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.points.points import BODY_POINTS, FACE_POINTS, HAND_POINTS, Points
from ncnnpy.tasks.task import CallOptions, Family, finite

BINS_A_PIXEL = (1, 2, 3)
LEAST_LOGIT_SPAN = 4
NEAR = 0.02


class AxisScores(Points):
    needs = "scores along the width and along the height for each of the --keypoints"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        return _axes(layout) is not None

    @property
    def count(self) -> int:
        return next(iter(self.runner.layout().shapes.values()))[0]

    def family(self) -> Family:
        likely = recipes.likeliest(recipes.RGB_IMAGENET, recipes.RGB_UNIT)
        return Family("a SimCC model of points", likely, enough=0.75, has_guesses=True)

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Detections:
        framing = self.seen(framing)
        if not (axes := _axes(layout := self.runner.layout_of(finite(outputs), framing.size))):
            raise self.unreadable(layout)
        tables = [outputs[blob] for blob in axes]
        places = np.column_stack([x.argmax(axis=1) / x.shape[1] for x in tables]) * framing.size
        return self.answer(outputs, framing, places, np.minimum(*map(_sureness, tables)))


def _sureness(table: Array) -> Array:
    """RTMPose's peaks are scores. The first SimCC gives logits: then it is the chance of the bins near the peak."""
    if np.ptp(table) < LEAST_LOGIT_SPAN:
        return np.asarray(table.max(axis=1).clip(0, 1))
    odds = np.exp(table - table.max(axis=1, keepdims=True))
    is_near = np.abs(np.arange(table.shape[1]) - table.argmax(axis=1)[:, None]) <= NEAR * table.shape[1]
    return np.asarray((odds * is_near).sum(axis=1) / odds.sum(axis=1))


def _axes(layout: OutputLayout) -> tuple[str, str] | None:
    """The outputs for x and for y. Of a square input, x is the one whose name sorts first."""
    if layout.size is None or len(layout.shapes) != 2:
        return None
    counts = layout.given.keypoints[:1] if layout.given.keypoints else (*BODY_POINTS, *FACE_POINTS, HAND_POINTS)
    fitting = [[(count, bins * side) for side in layout.size] for count in counts for bins in BINS_A_PIXEL]
    pairs = permutations(sorted(layout.shapes), 2)
    return next(((x, y) for x, y in pairs if [layout.shapes[x], layout.shapes[y]] in fitting), None)
