"""The heads of SSD and Faster R-CNN. How many boxes they find depends on the data, so they run on the host."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.layers.base import HostLayer, builtin
from ncnnpy.layers.common.boxes import around, detections, moved, ranked, suppress
from ncnnpy.layers.params import Float, Int

MXNET_STYLE = -233

_ANCHOR_RATIOS = (0.5, 1, 2)
_ANCHOR_SCALES = (8, 16, 32)


@builtin
class DetectionOutput(HostLayer):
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

    def compute(self, location: Array, confidence: Array, priors: Array) -> Array:
        layout = self._mxnet_layout if self.num_class == MXNET_STYLE else self._caffe_layout
        scores, anchors, variances = layout(confidence, priors)
        if location.size != anchors.size:
            raise ShapeError(f"{len(anchors)} prior boxes need {anchors.size} offsets, not {location.size}")

        confident = scores > self.confidence_threshold
        confident[:, 0] = False
        prior, labels = np.divmod(np.flatnonzero(confident), scores.shape[1])
        scores = scores[prior, labels]
        boxes = moved(anchors[prior], location.reshape(-1, 4)[prior] * variances[prior])
        kept = np.zeros(0, np.intp)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            order = members[ranked(scores[members], self.nms_top_k)]
            kept = np.append(kept, suppress(boxes, order, self.nms_threshold, self.keep_top_k))
        kept = kept[ranked(scores[kept], self.keep_top_k)]
        return detections(labels[kept], scores[kept], boxes[kept])

    def _caffe_layout(self, confidence: Array, priors: Array) -> tuple[Array, Array, Array]:
        """The scores, the anchors and their variances, each with a row for every prior box."""
        if priors.shape[-2:-1] != (2,) or priors.shape[-1] % 4 or priors.size != 2 * priors.shape[-1]:
            raise ShapeError(f"the priors must be a row of boxes and a row of variances, not {priors.shape}")
        anchors, variances = priors.reshape(2, -1, 4)
        if confidence.size != len(anchors) * self.num_class:
            raise ShapeError(f"{confidence.size} scores do not fit {len(anchors)} boxes of {self.num_class} classes")
        return confidence.reshape(len(anchors), -1), anchors, variances

    def _mxnet_layout(self, confidence: Array, priors: Array) -> tuple[Array, Array, Array]:
        if priors.shape[-1] != 4:
            raise ShapeError(f"the priors must be rows of 4 numbers, not {priors.shape}")
        anchors = priors.reshape(-1, 4)
        if confidence.shape[-1] != len(anchors):
            raise ShapeError(f"each class needs a row of {len(anchors)} scores, not {confidence.shape[-1]}")
        variances = np.array([self.variance_x, self.variance_y, self.variance_w, self.variance_h], np.float32)
        return confidence.reshape(-1, len(anchors)).T, anchors, np.broadcast_to(variances, anchors.shape)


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
