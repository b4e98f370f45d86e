"""Classification: one vector of scores, of which the best are named."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings import recipes
from ncnnpy.settings.labels import BUILT_IN, Labels
from ncnnpy.settings.settings import Size, TaskName
from ncnnpy.tasks.embed import ends_as_embedding, vector_length
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.scores import probabilities
from ncnnpy.tasks.task import PASS, CallOptions, Family, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

TOP = 5
IMAGENET = BUILT_IN["imagenet"]
USUAL_SIZE = Size(224, 224)


@dataclass(frozen=True)
class Class:
    index: int
    label: str
    score: float


@dataclass(frozen=True, eq=False)
class Classification(Result):
    classes: tuple[Class, ...]
    """The five best, best first."""

    def _json(self) -> dict[str, Any]:
        return {"classes": [{"index": x.index, "label": x.label, "score": x.score} for x in self.classes]}

    def _rows(self) -> list[tuple[str, ...]]:
        return [(f"{entry.score:.4f}", str(entry.index), entry.label) for entry in self.classes]

    def _paint(self, canvas: Canvas) -> None:
        canvas.legend([(f"{entry.score:.2f} {entry.label}", None) for entry in self.classes])


class Classify(Task):
    name = TaskName.CLASSIFY
    needs = "one vector of scores"
    has_classes = True

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        return vector_length(layout) is not None and not ends_as_embedding(layout)

    def fits(self, labels: Labels) -> bool:
        count = vector_length(self.runner.layout())
        return len(labels.names) == count or (len(labels.names), count) == (IMAGENET, IMAGENET + 1)

    def family(self) -> Family:
        if self._background is None:
            return Family("a classifier", recipes.USUAL)
        size = None if self.runner.graph_size else self.runner.probe.nearest(USUAL_SIZE)
        likely = recipes.likeliest(recipes.RGB_IMAGENET, recipes.BGR_CAFFE)
        # Wrong pixels often still give the right class, only less surely, so all are tried.
        return Family("an ImageNet classifier", [replace(x, size=size) for x in likely], enough=math.inf)

    def score(self) -> float | None:
        """It passes only if the best class is right for both photos, and then by how sure it is."""
        if self._background is None:
            return None
        from ncnnpy.tasks.trial import samples

        known = {samples.portrait(): samples.PORTRAIT_CLASSES, samples.espresso(): samples.ESPRESSO_CLASSES}
        are_right, shares = True, []
        for picture, classes in known.items():
            scores = self.first(self.run([picture], CallOptions())[0].outputs).ravel()
            chances = probabilities(scores)[self._background :]
            are_right &= chances.argmax() in classes
            shares.append(chances[list(classes)].sum())
        return PASS * (are_right + float(np.mean(shares)))

    @property
    def _background(self) -> int | None:
        """How many classes come before ImageNet's: TensorFlow's models have one. None if they cannot be those."""
        extra = math.prod(next(iter(self.runner.layout().shapes.values()))) - IMAGENET
        return extra if extra in (0, 1) else None

    def _names(self, count: int) -> tuple[str, ...]:
        labels = self.settings.given.labels
        if count == IMAGENET + 1 and (labels is None or len(labels.names) == IMAGENET):
            return ("background", *self.settings.names(IMAGENET, usual="imagenet"))
        return self.settings.names(count, usual="imagenet")

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Classification:
        if not vector_length(layout := self.runner.layout_of(outputs)):
            raise self.unreadable(layout)
        scores = self.first(outputs).ravel()
        names = self._names(scores.size)
        among = np.arange(scores.size) if call.classes is None else np.array(call.indices(names), np.intp)
        if len(among) > TOP:  # Sorting them all would take a third as long as a small model does.
            among = among[scores[among] >= np.partition(scores[among], -TOP)[-TOP]]
        best = among[np.argsort(-scores[among], kind="stable")[:TOP]].tolist()
        classes = tuple(Class(i, names[i], float(scores[i])) for i in best)
        return Classification(self.name.value, outputs, framing.picture if framing else None, classes)
