"""Finding text, as DB does (Liao et al., 2020): a map of probabilities shows the shrunken core of each line."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.window import Window
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import HeadName, Size, TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.task import PASS, CallOptions, Family, Task
from ncnnpy.tasks.text.regions import outline, rectangle, regions

STRIDE = 32
LONGEST_SIDE = 1280
CORE = 0.3
"""A pixel above this belongs to a line's core."""
USUAL_CONF = 0.5
THINNEST = 3
GROWTH = 1.6
"""A core grows on each side by this many times its area over its perimeter."""
MOST_LINES = 1000


class TextBoxes(Task):
    name = TaskName.DETECT
    needs = "a map of where text is, from a Sigmoid"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        """A second channel holds the thresholds that the model was trained with."""
        (blob, shape), *others = layout.shapes.items()
        if layout.size is None or others or layout.given.head not in (None, HeadName.DB):
            return False
        is_map = shape[-2:] == layout.size[::-1] and math.prod(shape[:-2]) <= 2
        return is_map and (layout.given.head is HeadName.DB or layout.endings[blob] == {"Sigmoid"})

    def family(self) -> Family:
        """Unless boxes are asked for, a single map is shown as a picture."""
        is_single = math.prod(next(iter(self.runner.layout().shapes.values()))[:-2]) == 1
        task = TaskName.IMAGE if is_single else self.name
        likely = recipes.likeliest(recipes.RGB_IMAGENET, recipes.RGB_SIGNED)
        return Family("a DB text detector", [replace(x, task=task, head=HeadName.DB) for x in likely[:4]], enough=0.8)

    def score(self) -> float | None:
        """It passes with one box on each line of a page and none on the photo beside them."""
        from ncnnpy.tasks.trial import rendered

        page, lines = rendered.page()
        [result] = self.run([page], CallOptions(conf=USUAL_CONF))
        assert isinstance(result, Detections)
        if len(result.boxes) != len(lines):
            return 0.0
        found = np.array(sorted((box.xyxy for box in result.boxes), key=lambda xyxy: xyxy[1]))
        are_in_place = (np.abs(found - lines).max(axis=1) < lines[:, 3] - lines[:, 1]).all()
        return PASS * float(are_in_place + np.mean([box.score for box in result.boxes]) * 0.99)

    def size(self, picture: Picture) -> Size:
        if self.settings.settled.size or self.runner.probe.fixed_size:
            return super().size(picture)
        scale = min(1, LONGEST_SIDE / max(picture.size))
        return self.runner.probe.nearest(Size(*(max(1, round(side * scale)) for side in picture.size)), STRIDE)

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Detections:
        framing, maps = self.seen(framing), self.first(outputs)
        if not self.suits(layout := self.runner.layout_of(outputs, framing.size)):
            raise self.unreadable(layout)
        if self.settings.given.head is not HeadName.DB:
            self.settings.doubt("Nothing confirms that this model's map shows text.")
        conf = self.settings.conclude("conf", USUAL_CONF) if call.conf is None else call.conf
        boxes = [box for box in _boxes(maps.reshape(-1, *maps.shape[-2:])[0], framing) if box.score > conf]
        boxes.sort(key=lambda box: -box.score)
        return Detections(self.name.value, outputs, framing.picture, tuple(boxes[:MOST_LINES]))


def _boxes(chances: Array, framing: Framing) -> Iterator[Box]:
    thinnest = THINNEST * framing.picture.size.height / framing.inner.height
    for runs in regions(chances > CORE):
        if len(runs) < THINNEST or min((core := rectangle(framing.to_picture(outline(runs)))).size) < round(thinnest):
            continue
        score = np.concatenate([chances[row, start:stop] for row, start, stop in runs.tolist()]).mean()
        sides = np.add(core.size, GROWTH * math.prod(core.size) / sum(core.size))
        corners = Window.at(core.centre, sides, core.angle).corners
        around = np.clip([corners.min(axis=0), corners.max(axis=0)], 0, framing.picture.size)
        yield Box(0, "text", float(score), tuple(around.ravel().tolist()), corners=tuple(map(tuple, corners.tolist())))
