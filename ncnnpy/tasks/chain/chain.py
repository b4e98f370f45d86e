"""The task that runs one model for boxes, and another on each box."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.window import Window
from ncnnpy.rounding import power_of_two
from ncnnpy.settings.settings import HeadName, Size, TaskName
from ncnnpy.tasks.chain.answer import ChainedDetections
from ncnnpy.tasks.chain.crops import brought_back, window_for
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, Task
from ncnnpy.tasks.text.line import ReadText, Text
from ncnnpy.tasks.text.order import page_text

WITH_BOXES = (TaskName.DETECT, TaskName.POSE, TaskName.OBB, TaskName.SEGMENT)
LARGEST_BATCH = 32
HOSTS = ("cpu", "software")
LEGIBLE = 0.9
"""A line that scores less may be upside down."""
CLEARLY_BETTER = 0.1


class Chain(Task):
    def __init__(self, first: Task, second: Task, second_name: str) -> None:
        super().__init__(first.runner)
        self.name, self.has_classes = first.name, first.has_classes  # type: ignore[misc]
        self._first, self._second, self._second_name = first, second, second_name
        if first.name not in WITH_BOXES:
            raise self._no_boxes()
        if first.settings.given.head is HeadName.DB and second.name is TaskName.RAW and not second.settings.stated.task:
            raise InputError(f"to read text, {second_name} needs its list of characters: put that file beside it")

    def size(self, picture: Picture) -> Size:
        return self._first.size(picture)

    def framing(self, picture: Picture) -> Framing:
        return self._first.framing(picture)

    def run(self, pictures: Sequence[Picture], call: CallOptions) -> list[Result]:
        try:
            return [self._continued(*pair) for pair in zip(self._first.run(pictures, call), pictures, strict=True)]
        finally:
            self.settings.state()
            self._second.settings.state()

    def _continued(self, found: Result, picture: Picture) -> Result:
        if not isinstance(found, Detections):
            raise self._no_boxes()
        windows = [window_for(box, self._second) for box in found.boxes]
        answers, text = self._answers(windows, picture), None
        if self._second.name is TaskName.TEXT:
            self._set_right_way_up(windows, answers, picture)
            text = page_text(windows, [answer.text for answer in answers if isinstance(answer, Text)])
        lasting = self._second.settings.doubts
        inner = dict.fromkeys([*lasting, *(doubt for answer in answers for doubt in answer.doubts)])
        doubts = [*found.doubts, *(f"{self._second_name}: {doubt}" for doubt in inner)]
        boxes = tuple(
            replace(box, then=replace(brought_back(answer, window, picture), doubts=[*lasting, *answer.doubts]))
            for box, window, answer in zip(found.boxes, windows, answers, strict=True)
        )
        return ChainedDetections(found.task, found.outputs, picture, boxes, text, doubts=doubts)

    def _answers(self, windows: Sequence[Window], picture: Picture) -> list[Result]:
        second = self._second
        alike: dict[Size, list[tuple[int, Picture]]] = defaultdict(list)
        for index, window in enumerate(windows):
            crop = window.cut(picture)
            crop = second.padded(crop) if isinstance(second, ReadText) else crop
            alike[second.size(crop)].append((index, crop))
        answers: dict[int, Result] = {}
        for group in alike.values():
            for start in range(0, len(group), LARGEST_BATCH):
                indices, crops = zip(*group[start : start + LARGEST_BATCH], strict=True)
                answers.update(zip(indices, second.run(self._filled(crops), CallOptions(is_crop=True)), strict=False))
        return [answers[index] for index in range(len(windows))]

    def _filled(self, crops: Sequence[Picture]) -> Sequence[Picture]:
        """On a GPU each length of batch needs a plan, which costs more than spare crops up to a power of two do."""
        if self.runner.net.device.kind in HOSTS:
            return crops
        return [*crops, *crops[: power_of_two(len(crops)) - len(crops)]]

    def _set_right_way_up(self, windows: list[Window], answers: list[Result], picture: Picture) -> None:
        """A box does not show which way its text runs. A page or a line is turned if that makes it more legible."""
        scores, lengths = _scores(answers), [window.size.width for window in windows]
        is_page_poor = bool(windows) and np.average(scores, weights=lengths) < LEGIBLE
        suspects = np.flatnonzero((scores < LEGIBLE) | is_page_poor).tolist()
        others = self._answers([windows[i].turned(2) for i in suspects], picture)
        gains = _scores(others) - scores[suspects]
        is_page_turned = is_page_poor and np.average(gains, weights=lengths) > CLEARLY_BETTER
        for i, other, score, gain in zip(suspects, others, _scores(others), gains, strict=True):
            if is_page_turned or (gain > CLEARLY_BETTER and score >= LEGIBLE):
                windows[i], answers[i] = windows[i].turned(2), other

    def _no_boxes(self) -> InputError:
        return InputError(
            f"--then needs boxes, but the first model's task is {self.name.value} and gives none. "
            "If it gives a map of text, add --head db"
        )


def _scores(answers: Sequence[Result]) -> Array:
    return np.array([answer.score for answer in answers if isinstance(answer, Text)])
