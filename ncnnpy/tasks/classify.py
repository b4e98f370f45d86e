"""Classification: one vector of scores, of which the best are named."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import Call, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

TOP = 5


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
        # Scores may come as (n), (1, n) or (n, 1, 1).
        return len(layout.shapes) == 1 and all(sum(n != 1 for n in shape) == 1 for shape in layout.shapes.values())

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Classification:
        if not self.suits(layout := self.runner.layout_of(outputs)):
            raise self.unreadable(layout)
        scores = self.first(outputs).ravel()
        names = self.settings.names(scores.size, usual="imagenet")
        among = np.arange(scores.size) if call.classes is None else np.array(call.indices(names), np.intp)
        if len(among) > TOP:  # Sorting them all would take a third as long as a small model does.
            among = among[scores[among] >= np.partition(scores[among], -TOP)[-TOP]]
        best = among[np.argsort(-scores[among], kind="stable")[:TOP]].tolist()
        classes = tuple(Class(i, names[i], float(scores[i])) for i in best)
        return Classification(self.name.value, outputs, framing.picture if framing else None, classes)
