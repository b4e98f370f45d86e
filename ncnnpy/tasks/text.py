"""Reading a line of text: a row of scores for each step along it, decoded as CTC with class 0 for the blank."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.settings import MAX_SIDE, Size, TaskName
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.scores import probabilities
from ncnnpy.tasks.task import Call, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

USUAL_HEIGHTS = (32, 48, 64)


@dataclass(frozen=True, eq=False)
class Text(Result):
    text: str
    score: float
    """The mean probability of its characters."""

    def _json(self) -> dict[str, Any]:
        return {"text": self.text, "score": self.score}

    def _rows(self) -> list[tuple[str, ...]]:
        return [(self.text,)]

    def _paint(self, canvas: Canvas) -> None:
        canvas.legend([(self.text, None)])


class ReadText(Task):
    name = TaskName.TEXT
    needs = "a row of scores for each step along the line"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        (blob, shape), *others = layout.shapes.items()
        is_table = not others and sum(n != 1 for n in shape) == 2
        return is_table and layout.endings[blob] == {"Softmax"} and layout.given.labels is not None

    def size(self, picture: Picture) -> Size:
        """A line keeps its proportions, at the lowest usual height that the graph takes."""
        if not (self.settings.settled.size or self.runner.probe.declared):
            for height in USUAL_HEIGHTS:
                width = round(picture.size.width * height / picture.size.height / 8) * 8
                if self.runner.probe.takes(size := Size(min(max(width, height), MAX_SIDE), height)):
                    self.settings.assume(f"a --size that is {height} high, in the picture's proportions")
                    return size
        return super().size(picture)

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Text:
        scores = self.first(outputs)
        if sum(n != 1 for n in scores.shape[:-1]) > 1 or scores.ndim < 2:
            raise self.unreadable(self.runner.layout_of(outputs))
        scores = scores.reshape(-1, scores.shape[-1])
        if not self.settings.given.labels:
            raise InputError(f"text needs --labels FILE, with a line for each of the model's {scores.shape[1]} classes")
        alphabet = self.settings.given.labels.alphabet(scores.shape[1])

        best = scores.argmax(axis=1)
        starts = (best != 0) & (np.diff(best, prepend=0) != 0)
        rows = scores[starts]
        score = float(probabilities(rows).max(axis=1).mean()) if len(rows) else 0.0
        text = "".join(alphabet[index] for index in best[starts])
        return Text(self.name.value, outputs, framing.picture if framing else None, text, score)
