"""Embedding: a vector that stands for the input."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Size, TaskName
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, Family, Task

SHOWN = 6
USUAL_LENGTHS = (64, 128, 192, 256, 384, 512, 576, 768, 960, 1024, 1280, 2048)
FACE_SIZES = (Size(112, 112), Size(96, 112))
# At those lengths, a classifier's scores seldom come from one of these.
_OWN_ENDINGS = {"Normalize", "BatchNorm", "LayerNorm", "Pooling"}
LEAD = 0.1
"""Wrong pixels may score within this of the right ones, or above them, and give another vector."""
PEAK = 5
"""In standard deviations. One value that stands out by more is a class."""


@dataclass(frozen=True, eq=False)
class Embedding(Result):
    vector: Array
    """As the model gives it: not scaled to length 1."""

    def _json(self) -> dict[str, Any]:
        return {"vector": self.vector.tolist()}

    def _rows(self) -> list[tuple[str, ...]]:
        start = " ".join(f"{value:.4g}" for value in self.vector[:SHOWN]) + " ..." * (self.vector.size > SHOWN)
        return [(f"{self.vector.size} values", f"length {np.linalg.norm(self.vector):.4g}", start)]


class EmbedVector(Task):
    name = TaskName.EMBED
    needs = "one vector (--blob picks an inner one)"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        return _may_be_embedding(layout) or _is_one_for_each_cell(layout)

    def family(self) -> Family:
        # Wrong pixels often still tell a face from a cup, only less clearly, so all are tried.
        likely = [recipes.RGB_UNIT, recipes.RGB_SIGNED, recipes.RGB_LEVELS, recipes.RGB_IMAGENET]
        # Only the trial says that it is a model for faces, so their size is no fallback.
        candidates = [replace(x, size=size) for size in self._sizes() for x in likely]
        return Family("a model that gives an embedding", candidates, math.inf, likely[0], lead=LEAD)

    def _sizes(self) -> list[Size | None]:
        """If the graph takes any size, the first size of aligned faces at which it gives a usual vector."""
        probe, blob = self.runner.probe, self.runner.outputs[0]
        if self.runner.graph_size or recipes.has_recipe(self.settings.given):
            return [None]
        fitting = (x for x in FACE_SIZES if (shapes := probe.shapes(x)) and math.prod(shapes[blob]) in USUAL_LENGTHS)
        return [next(fitting, None)]

    def score(self) -> float | None:
        """By how much a face is nearer to itself in a mirror and in gray than to itself upside down, or to a cup.

        A classifier's scores go by colours and textures, which is the other way round.
        """
        if not (self.settings.given.size or self.runner.graph_size):
            return None
        from ncnnpy.tasks.points.alignment import aligned
        from ncnnpy.tasks.trial import samples

        face = aligned(np.multiply(samples.FACE_POINTS, samples.portrait().size)).cut(samples.portrait()).colour
        shown = [face, with_channels(face, 1)[:, ::-1], face[::-1], samples.espresso().colour]
        results = self.run([Picture(np.ascontiguousarray(pixels)) for pixels in shown], CallOptions())
        vectors = np.array([self.first(result.outputs).ravel() for result in results], float)
        if not vectors.std(axis=1).all() or np.abs(vectors[0] - vectors[0].mean()).max() > PEAK * vectors[0].std():
            return 0.0
        same, *others = np.corrcoef(vectors)[0, 1:]
        return float(np.clip(same - max(*others, 0), 0, 1))

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Embedding:
        vector = self.first(outputs).squeeze()
        if vector.ndim != 1:
            raise self.unreadable(self.runner.layout_of(outputs))
        return Embedding(self.name.value, outputs, framing.picture if framing else None, vector)


def vector_length(layout: OutputLayout) -> int | None:
    """If the one output is a vector, which may come as (n), (1, n) or (n, 1, 1)."""
    shape, *others = layout.shapes.values()
    return math.prod(shape) if not others and sum(n != 1 for n in shape) == 1 else None


def ends_as_embedding(layout: OutputLayout) -> bool:
    """A model whose user gives its recipe is a classifier unless a trial shows otherwise."""
    has_own_ending = all(types <= _OWN_ENDINGS for types in layout.endings.values())
    return has_own_ending and _may_be_embedding(layout) and not recipes.has_recipe(layout.given)


def _may_be_embedding(layout: OutputLayout) -> bool:
    return _is_open(layout) and vector_length(layout) in USUAL_LENGTHS


def _is_one_for_each_cell(layout: OutputLayout) -> bool:
    """At a larger size than its own, a model that ends in a convolution gives its vector once for each cell."""
    length = vector_length(layout) if _is_open(layout) and not layout.given.size else None
    if not length or not all("Convolution" in types or types <= _OWN_ENDINGS for types in layout.endings.values()):
        return False
    return any(length % n == 0 and math.isqrt(length // n) ** 2 == length // n for n in USUAL_LENGTHS)


def _is_open(layout: OutputLayout) -> bool:
    """Labels, or probabilities, mean a classifier. Without a picture there is no trial to tell."""
    are_probabilities = any(types & {"Softmax", "Sigmoid"} for types in layout.endings.values())
    return layout.size is not None and layout.given.labels is None and not are_probabilities
