"""The heads of SSD and Faster R-CNN. How many boxes they find depends on the data, so they end on the host."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.compaction import Kept, rows_above
from ncnnpy.graph.node import Node
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import HostLayer, ScreenedLayer, builtin
from ncnnpy.layers.common.boxes import around, detections, moved, ranked, suppress
from ncnnpy.layers.params import Float, Int

MXNET_STYLE = -233

_ANCHOR_RATIOS = (0.5, 1, 2)
_ANCHOR_SCALES = (8, 16, 32)


@builtin
class DetectionOutput(ScreenedLayer):
    """SSD's detections: prior boxes moved by the network and thinned out class by class. Class 0 is the background."""

    num_class = Int(0)
    nms_threshold = Float(1, 0.05)
    nms_top_k = Int(2, 300)
    keep_top_k = Int(3, 100)
    confidence_threshold = Float(4, 0.5)
    variance_x = Float(5, 0.1)
    variance_y = Float(6, 0.1)
    variance_w = Float(7, 0.2)
    variance_h = Float(8, 0.2)

    def check(self) -> None:
        if self.num_class < 1 and self.num_class != MXNET_STYLE:
            raise self.error(f"num_class must be positive, or {MXNET_STYLE} for MXNet's layout, not {self.num_class}")

    def screen(self, location: Tensor, confidence: Tensor, priors: Tensor) -> Node:
        """A row for each prior box: its corners, their deltas, and the score of each class."""
        layout = self._mxnet_layout if self.num_class == MXNET_STYLE else self._caffe_layout
        scores, anchors, variances = layout(confidence, priors)
        if location.size != anchors.size:
            raise ShapeError(f"{anchors.shape[0]} prior boxes need {anchors.size} offsets, not {location.size}")
        objects = scores[:, 1:] if scores.shape[1] > 1 else scores
        table = concat([anchors, location.reshape(-1, 4) * variances, scores], 1)
        return rows_above(table, objects.reduce(Reducer.MAX, [1]), self.confidence_threshold)

    def compute(self, screened: Array) -> Array:
        rows = Kept.of(screened).rows
        prior, labels = np.nonzero(rows[:, 9:] > self.confidence_threshold)
        labels += 1
        scores, boxes = rows[prior, 8 + labels], moved(rows[prior, :4], rows[prior, 4:8])
        kept = np.zeros(0, np.intp)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            order = members[ranked(scores[members], self.nms_top_k)]
            kept = np.append(kept, suppress(boxes, order, self.nms_threshold, self.keep_top_k))
        kept = kept[ranked(scores[kept], self.keep_top_k)]
        return detections(labels[kept], scores[kept], boxes[kept])

    def _caffe_layout(self, confidence: Tensor, priors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, the anchors and their variances, each with a row for every prior box."""
        if priors.shape[-2:-1] != (2,) or priors.shape[-1] % 4 or priors.size != 2 * priors.shape[-1]:
            raise ShapeError(f"the priors must be a row of boxes and a row of variances, not {priors.shape}")
        count, both = priors.size // 8, priors.reshape(-1, 4)
        if confidence.size != count * self.num_class:
            raise ShapeError(f"{confidence.size} scores do not fit {count} boxes of {self.num_class} classes")
        return confidence.reshape(count, -1), both[:count], both[count:]

    def _mxnet_layout(self, confidence: Tensor, priors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if priors.shape[-1] != 4:
            raise ShapeError(f"the priors must be rows of 4 numbers, not {priors.shape}")
        count = priors.size // 4
        if confidence.shape[-1] != count:
            raise ShapeError(f"each class needs a row of {count} scores, not {confidence.shape[-1]}")
        variances = Tensor.of([self.variance_x, self.variance_y, self.variance_w, self.variance_h])
        return confidence.reshape(-1, count).transpose(1, 0), priors.reshape(-1, 4), variances


@builtin
class Proposal(HostLayer):
    """Faster R-CNN's regions and their scores: nine anchors for each cell, moved, clipped and thinned out."""

    feat_stride = Int(0, 16, least=1)
    base_size = Int(1, 16, least=1)
    pre_nms_topN = Int(2, 6000)  # noqa: N815 - ncnn's name
    after_nms_topN = Int(3, 300)  # noqa: N815 - ncnn's name
    nms_thresh = Float(4, 0.7)
    min_size = Int(5, 16)

    def compute(self, scores: Array, deltas: Array, image_info: Array) -> Sequence[Array]:
        count = len(_ANCHOR_RATIOS) * len(_ANCHOR_SCALES)
        if scores.ndim != 3 or len(scores) != 2 * count or deltas.shape != (4 * count, *scores.shape[1:]):
            raise ShapeError(f"it takes {2 * count} channels of scores and {4 * count} of deltas, of one size")
        if image_info.size < 3:
            raise ShapeError("the third input must hold the picture's height, width and scale")
        height, width, scale = image_info.flat[:3]

        boxes = moved(self._anchors(*scores.shape[1:]), deltas.reshape(count, 4, -1).swapaxes(1, 2).reshape(-1, 4))
        boxes = np.maximum(np.minimum(boxes, np.array([width, height] * 2) - 1), 0)
        large = (boxes[:, 2:] - boxes[:, :2] + 1 >= self.min_size * scale).all(axis=1)
        # The first half of the channels scores the background.
        boxes, scores = boxes[large], scores[count:].ravel()[large]
        kept = suppress(boxes, ranked(scores, self.pre_nms_topN or -1), self.nms_thresh, self.after_nms_topN)
        if not len(kept):
            return np.zeros(0), np.zeros(0)
        return boxes[kept].reshape(-1, 1, 4), scores[kept].reshape(-1, 1, 1)

    def _anchors(self, h: int, w: int) -> Array:
        """One box for each shape, row and column, in that order."""
        sizes = []
        for ratio in _ANCHOR_RATIOS:
            across = math.floor(self.base_size / math.sqrt(ratio) + 0.5)
            down = math.floor(across * ratio + 0.5)
            sizes += [(across * scale, down * scale) for scale in _ANCHOR_SCALES]
        cells = np.stack(np.meshgrid(np.arange(w), np.arange(h)), axis=-1).reshape(-1, 2)
        anchors = around(cells * self.feat_stride + self.base_size / 2, np.array(sizes)[:, None])
        return anchors.reshape(-1, 4).astype(np.float32)
