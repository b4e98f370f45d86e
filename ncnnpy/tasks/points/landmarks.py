"""Landmarks: one vector with the x and y of each point in turn. A mesh has a depth after each pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, Error
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.window import Window
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Settings, Size
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.points.points import FACE_POINTS, HAND_POINTS, MESH_POINTS, Points
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.scores import sigmoid
from ncnnpy.tasks.task import CallOptions, Family, finite

BLAZEPOSE = (39, 5)
"""After a point's depth come the logits that it is visible, and that it is in the picture."""
KNOWN = (*((n, 2) for n in (HAND_POINTS, *FACE_POINTS)), *((n, 3) for n in (HAND_POINTS, 68, *MESH_POINTS)), BLAZEPOSE)
"""The number of points, and of values for each."""
SIDES = {HAND_POINTS: (224, 256), BLAZEPOSE[0]: (256,), **dict.fromkeys(MESH_POINTS, (192, 256))}
FACE_SIDES = (112,)
OTHER_RANGES = ((-1.0, 1.0), (-0.5, 0.5))
LARGEST_SHARE = 4
"""A vector with greater values counts in pixels."""
LARGEST_CROP = 1.5
"""Times the model's input. A smaller picture is taken for a crop, and does not pay for a second run."""
NUDGE_SHIFT, NUDGE_ANGLE = 0.04, 0.15
LARGEST_DRIFT = 0.5
"""As a share of the nudge. Points on a face drift by a tenth to a half of it, and points on nothing by more."""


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
        is_likelier = self._gives_places(recipes.beneath(candidates[0], self.settings.given))
        return Family("a landmark finder", candidates, enough=0.75, is_likelier=is_likelier)

    def _sizes(self) -> list[Size | None]:
        """A mesh's last convolution also takes inputs a little larger than its own, and then gives wrong places."""
        probe, (blob, count, values) = self.runner.probe, self._vector
        usual = (Size(side, side) for side in SIDES.get(count, FACE_SIDES))
        fitting = (x for x in usual if (shapes := probe.shapes(x)) and math.prod(shapes[blob]) == count * values)
        if probe.declared:
            return [None]
        likeliest: list[Size | None] = [*fitting] or [None]
        return list(dict.fromkeys([*likeliest, *probe.rival_sizes]))

    def _gives_places(self, candidate: Settings) -> bool:
        """Whatever the picture, places lie about its middle, where a classifier's scores spread far wider."""
        from ncnnpy.tasks.trial import samples

        try:
            [result] = type(self)(self.runner.trying(candidate)).run([samples.portrait()], CallOptions(is_crop=True))
        except DeviceError:
            raise
        except Error:
            return False
        assert isinstance(result, Detections)
        values = np.array(result.boxes[0].keypoints)[:, :2] / samples.portrait().size - 0.5
        is_shares = np.abs(result.outputs[self._vector.blob]).max() < LARGEST_SHARE
        return bool(is_shares and np.abs(values).max() < 0.75 and abs(values.mean()) < 0.25 and values.std() > 0.03)

    def run(self, pictures: Sequence[Picture], call: CallOptions) -> list[Result]:
        results = super().run(pictures, call)
        for picture, result in zip(pictures, results, strict=True):
            if not call.is_crop and self._has_missed(picture, result.outputs):
                doubt = (
                    f"The points seem to lie on no {self.subject}: this model takes a picture that one fills. "
                    "Crop the picture, or run a detector first and name this model with --then."
                )
                result.doubts.append(doubt)
                self.settings.remark(f"warning: {doubt}")
        return results

    def _has_missed(self, picture: Picture, outputs: Outputs) -> bool:
        """Such a model draws a face on any picture. Only a real one holds the points as the picture is nudged."""
        if (presence := self._presence(outputs)) is not None:
            return presence < 0.5
        framing = self.framing(picture)
        if self.subject != "face" or max(picture.size) <= LARGEST_CROP * max(framing.size):
            return False
        window = Window.at(np.multiply(framing.size, 0.5 + NUDGE_SHIFT), framing.size, NUDGE_ANGLE)
        [nudged] = super().run([window.cut(Picture(framing.pixels()))], CallOptions())
        before, after = (self._places(x, framing.size) for x in (outputs, nudged.outputs))
        drift, nudge = (np.linalg.norm(window.to_picture(x) - before, axis=1).mean() for x in (after, before))
        return bool(drift > LARGEST_DRIFT * nudge)

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Detections:
        framing, (blob, count, values) = self.seen(framing), self._vector
        if outputs[blob].size != count * values:
            raise self.unreadable(self.runner.layout_of(outputs))
        rows = finite(outputs)[blob].reshape(count, values).astype(float)
        scores = sigmoid(rows[:, 3]) if (count, values) == BLAZEPOSE else np.ones(count)
        if (presence := self._presence(outputs)) is not None:
            scores *= presence
        return self.answer(outputs, framing, self._places(outputs, framing.size), scores)

    def _places(self, outputs: Outputs, size: Size) -> Array:
        """In pixels of the model's input."""
        blob, count, values = self._vector
        places, ends = outputs[blob].reshape(count, values)[:, :2].astype(float), self.settings.given.range
        if isinstance(ends, tuple):
            return np.asarray((places - ends[0]) / (ends[1] - ends[0]) * size)
        return places * size if np.abs(places).max() < LARGEST_SHARE else places

    def _presence(self, outputs: Outputs) -> float | None:
        """A second output of one value says whether the subject is there at all."""
        for blob, array in outputs.items():
            if array.size == 1:
                return float((array if "Sigmoid" in self.runner.endings[blob] else sigmoid(array)).item())
        return None


def _vector(layout: OutputLayout) -> Vector | None:
    """The output with the points. Others may lie beside it, such as the features that PFLD is trained with."""
    given = layout.given.keypoints
    known = [given] if given else KNOWN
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
