"""Reading a line of text: a row of scores for each step along it, decoded as CTC."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings import recipes
from ncnnpy.settings.labels import Labels
from ncnnpy.settings.settings import MAX_SIDE, Blank, Size, TaskName
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.scores import probabilities
from ncnnpy.tasks.task import PASS, CallOptions, Family, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

USUAL_HEIGHTS = (32, 48, 64)
ASPECTS = (4, 8, 12, 16, 24, 32, 48, 64, 96)
FEWEST_CLASSES = 11
"""The digits and the blank."""
SAMPLE_WORDS = ("Market", "Sunday", "7395")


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
        labels, sides = layout.given.labels, [n for n in shape if n != 1]
        if others or len(sides) != 2 or labels is None:
            return False
        return layout.endings[blob] == {"Softmax"} or any(n >= FEWEST_CLASSES and labels.spells(n) for n in sides)

    def fits(self, labels: Labels) -> bool:
        (_, shape), *others = self.runner.layout().shapes.items()
        sides = [n for n in shape if n != 1]
        is_alphabet = np.median([len(line.strip()) for line in labels.lines]) == 1
        return bool(is_alphabet) and not others and len(sides) == 2 and any(map(labels.spells, sides))

    def family(self) -> Family:
        likely = recipes.likeliest(recipes.RGB_SIGNED) if self._sample else recipes.USUAL
        return Family("a CTC reader of text", [replace(x, blank=b) for x in likely[:4] for b in self._blanks()])

    def _blanks(self) -> list[Blank | None]:
        """The usual place of the blank, and the others that a trial can tell from it."""
        labels = self.settings.given.labels
        if not (labels and self._sample):
            return [None]
        shape = next(iter(self.runner.layout().shapes.values()))
        count = next(filter(labels.spells, reversed(shape)), 0)
        others = {0: [Blank.FIRST, Blank.LAST], 1: [Blank.LAST, Blank.LISTED], 2: [Blank.LAST]}
        return [None, *others.get(count - len(labels.lines), [])]

    @cached_property
    def _sample(self) -> str:
        """Words that the alphabet can spell, if there are any."""
        labels = self.settings.given.labels
        known = {line.strip().lower() for line in labels.lines} if labels else set()
        words = " ".join(word for word in SAMPLE_WORDS if set(word.lower()) <= known)
        return words.upper() if labels and "a" not in labels.names else words

    def score(self) -> float | None:
        if not self._sample:
            return None
        from ncnnpy.tasks.trial import rendered

        [result] = self.run([self.padded(rendered.line(self._sample))], CallOptions())
        assert isinstance(result, Text)
        read, written = (text.lower().replace(" ", "") for text in (result.text, self._sample))
        likeness = difflib.SequenceMatcher(None, read, written).ratio()
        return PASS * (1 + likeness * result.score) if likeness > 0.9 else PASS * likeness

    def size(self, picture: Picture) -> Size:
        """A line keeps its proportions, if the graph lets it."""
        if not self.settings.settled.size and (height := self._height):
            width = round(picture.size.width * height / picture.size.height / 8) * 8
            if self.runner.probe.takes(size := Size(min(max(width, height), MAX_SIDE), height)):
                self.settings.assume(f"a --size that is {height} high, in the picture's proportions")
                return size
        return super().size(picture)

    @cached_property
    def _height(self) -> int | None:
        """That of the model's lines, if they may have any width."""
        probe = self.runner.probe
        heights = [probe.declared.height] if probe.declared else USUAL_HEIGHTS
        free = (h for h in heights if probe.takes(Size(320, h)) and (probe.free_side or probe.takes(Size(640, h))))
        lowest = next(free, None)
        # Since its third version, PaddleOCR takes a step of 8 pixels along lines of 48. Its graph also accepts 32.
        if lowest == 32 and any(320 // 8 in shape for shape in (probe.shapes(Size(320, 32)) or {}).values()):
            return 48 if next(free, None) == 48 else 32
        return lowest

    def padded(self, line: Picture) -> Picture:
        """With more of its background at the end, up to one of a few proportions. So many lines need few plans."""
        width, height = line.size
        if fixed := self.settings.settled.size or (None if self._height else self.runner.graph_size):
            aspect = fixed.width / fixed.height
        else:
            aspect = next((x for x in ASPECTS if x * height >= width), 0)
        if (missing := round(aspect * height) - width) <= 0:
            return line
        ground = np.median(line.colour[[0, -1]], axis=(0, 1)).astype(line.colour.dtype)
        return Picture(np.hstack([line.colour, np.broadcast_to(ground, (height, missing, len(ground)))]))

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Text:
        scores, labels = self.first(outputs), self.settings.given.labels
        if scores.ndim < 2 or sum(n != 1 for n in scores.shape) > 2:
            raise self.unreadable(self.runner.layout_of(outputs))
        if not labels:
            raise InputError(
                f"text needs --labels FILE, with a line for each of the model's {scores.shape[-1]} classes"
            )
        scores = _table(scores, labels)
        letters = alphabet(labels, scores.shape[1], self.settings.given.blank)
        best = scores.argmax(axis=1)
        steps = [step for step in np.flatnonzero(np.diff(best, prepend=-1)) if letters[best[step]]]
        score = float(probabilities(scores[steps]).max(axis=1).mean()) if steps else 0.0
        text = "".join(letters[index] for index in best[steps])
        return Text(self.name.value, outputs, framing.picture if framing else None, text, score)


def alphabet(labels: Labels, count: int, blank: Blank | None) -> tuple[str, ...]:
    """The text of each of `count` classes. A list with a line for each is taken to start with the blank."""
    characters = labels.characters(count)
    if blank is Blank.LAST:
        return (*characters[: count - 1], "")
    is_listed = blank is Blank.LISTED or (blank is None and len(labels.lines) == count)
    return ("", *characters[is_listed:])[:count]


def _table(scores: Array, labels: Labels) -> Array:
    """With a row for each step. The classes are on the last axis, unless only the other has their number."""
    sides = [n for n in scores.shape if n != 1]
    if len(sides) < 2:
        return scores.reshape(-1, scores.shape[-1])
    return scores.reshape(sides).T if labels.spells(sides[0]) and not labels.spells(sides[1]) else scores.reshape(sides)
