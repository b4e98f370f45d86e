"""Landmarks: one vector with the x and y of each point in turn. A mesh has a depth after each pair."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.points.points import FACE_POINTS, MESH_POINTS, Points
from ncnnpy.tasks.scores import sigmoid
from ncnnpy.tasks.task import Call, Family, finite

MESH_SIDES, OTHER_SIDES = (192, 256), (112,)
OTHER_RANGES = ((-1.0, 1.0), (-0.5, 0.5))
LARGEST_SHARE = 4
"""A vector with greater values counts in pixels."""


class Vector(NamedTuple):
    blob: str
    points: int
    values: int
    """Of each point."""


class Landmarks(Points):
    needs = "a vector with the places of the --keypoints"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        is_classifier = layout.given.labels is not None and layout.given.task is not cls.name
        return layout.size is not None and not is_classifier and _vector(layout) is not None

    @cached_property
    def _vector(self) -> Vector:
        if not (vector := _vector(layout := self.runner.layout())):
            raise self.unreadable(layout)
        return vector

    @property
    def count(self) -> int:
        return self._vector.points

    def family(self) -> Family:
        likely = recipes.likeliest(recipes.RGB_UNIT, recipes.RGB_SIGNED, recipes.BGR_UNIT, recipes.BGR_SIGNED)
        likely += [replace(recipe, range=ends) for ends in OTHER_RANGES for recipe in [*likely[:2], recipes.RGB_LEVELS]]
        candidates = [replace(x, size=size) for size in self._sizes() for x in likely]
        return Family("a model of landmarks", candidates, enough=0.75)

    def _sizes(self) -> list[Size | None]:
        """A mesh's last convolution also takes inputs a little larger than its own, and then gives wrong places."""
        probe, (blob, count, values) = self.runner.probe, self._vector
        usual = (Size(side, side) for side in (MESH_SIDES if count in MESH_POINTS else OTHER_SIDES))
        fitting = (x for x in usual if (shapes := probe.shapes(x)) and math.prod(shapes[blob]) == count * values)
        return [None] if probe.declared else [*fitting] or [None]

    def score(self) -> float | None:
        return self.face_score() if self.subject == "face" else None

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Detections:
        framing, (blob, count, values) = self.seen(framing), self._vector
        if outputs[blob].size != count * values:
            raise self.unreadable(self.runner.layout_of(outputs))
        places = finite(outputs)[blob].reshape(count, values)[:, :2].astype(float)
        ends = self.settings.given.range
        if isinstance(ends, tuple):
            places = (places - ends[0]) / (ends[1] - ends[0]) * framing.size
        elif np.abs(places).max() < LARGEST_SHARE:
            places *= framing.size
        return self.answer(outputs, framing, places, np.full(count, self._presence(outputs)))

    def _presence(self, outputs: Outputs) -> float:
        """A second output of one value says whether there is a face at all."""
        for blob, array in outputs.items():
            if array.size == 1:
                return float((array if "Sigmoid" in self.runner.endings[blob] else sigmoid(array)).item())
        return 1.0


def _vector(layout: OutputLayout) -> Vector | None:
    """The output with the points. Others may lie beside it, such as the features that PFLD is trained with."""
    given = layout.given.keypoints
    known = [given] if given else [*((n, 2) for n in FACE_POINTS), *((n, 3) for n in (68, *MESH_POINTS))]
    found = [
        Vector(blob, count, values)
        for blob, shape in layout.shapes.items()
        for count, values in known
        if "Softmax" not in layout.endings[blob] and _holds([n for n in shape if n != 1], count, values, layout)
    ]
    return found[0] if len(found) == 1 else None


def _holds(sides: list[int], count: int, values: int, layout: OutputLayout) -> bool:
    """At a larger size than its own, a mesh that ends in a convolution gives its vector once for each cell."""
    if len(sides) == 1 and count in MESH_POINTS and not layout.given.size:
        cells, rest = divmod(sides[0], count * values)
        return not rest and math.isqrt(cells) ** 2 == cells
    return sides in ([count * values], [count, values])
