"""Heat maps: one map for each point, which is brightest where that point is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.points.points import BODY_POINTS, FACE_POINTS, Points
from ncnnpy.tasks.task import CallOptions, Family

STRIDES = (2, 4, 8)
COCO_SIZE, SQUARE = Size(192, 256), Size(256, 256)


class HeatMaps(Points):
    needs = "a heat map for each of the --keypoints"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        (blob, shape), *others = layout.shapes.items()
        if layout.size is None or others or len(shape) != 3 or "Softmax" in layout.endings[blob]:
            return False
        if not any(shape[1:] == (layout.size.height // n, layout.size.width // n) for n in STRIDES):
            return False
        if layout.given.keypoints:
            return shape[0] == layout.given.keypoints[0]
        return layout.given.task is cls.name or (shape[0] in (*BODY_POINTS, *FACE_POINTS) and not layout.given.labels)

    @property
    def count(self) -> int:
        return next(iter(self.runner.layout().shapes.values()))[0]

    def family(self) -> Family:
        usual = COCO_SIZE if self.count in (17, 26, 133) else SQUARE
        size = None if self.runner.graph_size else self.runner.probe.nearest(usual)
        likely = recipes.likeliest(recipes.RGB_IMAGENET, recipes.RGB_UNIT)
        return Family("a model with a heat map for each point", [replace(x, size=size) for x in likely], enough=0.75)

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Detections:
        framing, maps = self.seen(framing), self.first(outputs)
        count, height, width = maps.shape
        rows, columns = np.divmod(maps.reshape(count, -1).argmax(axis=1), width)
        each = np.arange(count)
        cells = np.column_stack([_summits(maps[each, rows], columns), _summits(maps[each, :, columns], rows)])
        places = cells * np.divide(framing.size, (width, height))
        return self.answer(outputs, framing, places, maps[each, rows, columns].clip(0, 1))


def _summits(lines: Array, peaks: Array) -> Array:
    """In each line, the top of the parabola through its peak and the two values beside it."""
    left, top, right = (lines[np.arange(len(lines)), (peaks + k).clip(0, lines.shape[1] - 1)] for k in (-1, 0, 1))
    return np.asarray(peaks + (right - left) / np.maximum(2 * (2 * top - left - right), 1e-9)).clip(0)
