"""The heads of YOLO v2 and v3. How many boxes they find depends on the data, so they end on the host."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.compaction import Kept, rows_above
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import Node
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import ScreenedLayer, builtin
from ncnnpy.layers.common.boxes import around, detections, ranked, suppress
from ncnnpy.layers.params import Float, Floats, Int


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


class YoloHead(ScreenedLayer):
    """Each input is a grid with, for each anchor, the channels x, y, w, h, objectness and one for every class."""

    num_class = Int(0, 20, least=1)
    num_box = Int(1, 5, least=1)
    confidence_threshold = Float(2, 0.01)
    nms_threshold = Float(3, 0.45)
    biases = Floats(4)

    def confidence(self, objectness: Array, classes: Array) -> Array:
        """The score of each row's best class, from the logits."""
        raise NotImplementedError

    def anchor_sizes(self, level: int, cells: Array) -> Array:
        """The (anchors, 2) sizes for input number `level`, as fractions of the picture."""
        raise NotImplementedError

    def screen(self, first: Tensor, *others: Tensor) -> Node:
        """No score is higher than its objectness."""
        table = concat([self._table(level, grid) for level, grid in enumerate([first, *others])], 0)
        return rows_above(table, table[:, 10:11].apply(Fn.SIGMOID), self.confidence_threshold)

    def _table(self, level: int, grid: Tensor) -> Tensor:
        """A row for each anchor of each cell: the cell, the grid's size and the anchor's, then the logits."""
        channels = self.num_box * (5 + self.num_class)
        if grid.rank != 3 or grid.shape[0] != channels:
            raise ShapeError(f"{self.num_box} anchors of {self.num_class} classes need a grid of {channels} channels")
        _, h, w = grid.shape
        cells = np.array([w, h], np.float32)
        pairs = np.indices((h, w))[::-1].reshape(2, -1).T, cells, self.anchor_sizes(level, cells)[:, None]
        logits = grid.reshape(self.num_box, -1, h * w).transpose(0, 2, 1)
        table = concat([Tensor.of(np.dstack(np.broadcast_arrays(*pairs))).wide(), logits], 2)
        return table.reshape(-1, table.shape[-1])

    def compute(self, screened: Array) -> Array:
        rows = Kept.of(screened).rows
        scores = self.confidence(rows[:, 10], rows[:, 11:])
        confident = scores >= self.confidence_threshold
        rows, scores = rows[confident], scores[confident]
        cell, cells, anchor, logits = rows[:, :2], rows[:, 2:4], rows[:, 4:6], rows[:, 6:]
        boxes = around((cell + _sigmoid(logits[:, :2])) / cells, np.exp(logits[:, 2:4]) * anchor)
        kept = suppress(boxes, ranked(scores), self.nms_threshold)
        # Label 0 is left to the background, as in SSD.
        return detections(logits[kept, 5:].argmax(axis=1) + 1, scores[kept], boxes[kept])


@builtin
class YoloDetectionOutput(YoloHead):
    """YOLO v2's detections: anchors measured in cells, a softmax over the classes, and overlaps thinned out."""

    def check(self) -> None:
        if len(self.biases) < 2 * self.num_box:
            raise self.error(f"{self.num_box} anchors need {2 * self.num_box} biases, not {len(self.biases)}")

    def confidence(self, objectness: Array, classes: Array) -> Array:
        return np.asarray(_sigmoid(objectness) / np.exp(classes - classes.max(axis=1, keepdims=True)).sum(axis=1))

    def anchor_sizes(self, level: int, cells: Array) -> Array:
        return np.asarray(np.reshape(self.biases[: 2 * self.num_box], (-1, 2)) / cells)


@builtin
class Yolov3DetectionOutput(YoloHead):
    """YOLO v3's detections: several grids, each with its own anchors in pixels, and overlaps thinned out."""

    mask = Floats(5)
    anchors_scale = Floats(6)

    @property
    def _anchors(self) -> list[float]:
        """The pair of `biases` for each anchor of each input. Converters write these floats' bits as whole numbers."""
        used = self.mask[: len(self.bottoms) * self.num_box]
        return [float(np.int32(n).view(np.float32)) if 2**23 <= n < 2**31 else n for n in used]

    def check(self) -> None:
        levels = len(self.bottoms)
        if len(self.mask) < levels * self.num_box or len(self.anchors_scale) < levels:
            raise self.error(f"{levels} inputs need {levels * self.num_box} values in mask, {levels} in anchors_scale")
        if not all(0 <= anchor < len(self.biases) // 2 for anchor in self._anchors):
            raise self.error(f"its mask must choose among the {len(self.biases) // 2} pairs of biases")
        if not all(1 <= stride < math.inf for stride in self.anchors_scale[:levels]):
            raise self.error("anchors_scale, the pixels that a cell spans, must be at least 1")

    def confidence(self, objectness: Array, classes: Array) -> Array:
        # Not quite Darknet's product of two sigmoids, but the thresholds of models for ncnn are set against this.
        return np.asarray(1 / (1 + np.exp(-objectness) * (1 + np.exp(-classes.max(axis=1)))))

    def anchor_sizes(self, level: int, cells: Array) -> Array:
        pairs = [int(anchor) for anchor in self._anchors[level * self.num_box :][: self.num_box]]
        pixels = np.trunc(cells * np.float32(self.anchors_scale[level]))
        return np.array([self.biases[2 * i : 2 * i + 2] / pixels for i in pairs])
