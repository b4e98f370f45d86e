"""Boxes on the host. An array of them has four columns: left, top, right and bottom."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array

_BITS = 1 << np.arange(63, dtype=np.int64)
"""One for each box of a block, so that a set of boxes is a number."""


def around(centres: Array, sizes: Array) -> Array:
    halves = sizes / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def moved(anchors: Array, deltas: Array) -> Array:
    """Each anchor shifted by two deltas, in units of its size, and grown by the exponential of the other two."""
    sizes = anchors[:, 2:] - anchors[:, :2]
    return around(anchors[:, :2] + sizes * (deltas[:, :2] + 0.5), sizes * np.exp(deltas[:, 2:]))


def ranked(scores: Array, most: int = -1) -> Array:
    """The positions of the `most` best scores, best first. A negative number means all."""
    order = (-scores).argsort(kind="stable")
    return order if most < 0 else order[:most]


def suppress(boxes: Array, order: Array, threshold: float, most: int = -1) -> Array:
    """The first `most` of `order` whose intersection over union with each one kept before is at most `threshold`.

    A call of NumPy costs more than a few thousand overlaps do, so the boxes are judged a block at a time.
    """
    sides = boxes.T.take(order, 1)
    kept: list[int] = []
    while len(order) and not 0 <= most <= len(kept):
        block, sides = sides[:, : len(_BITS)], sides[:, len(_BITS) :]
        winners, beaten = [], 0
        for i, rivals in enumerate((_clash(block, block, threshold) @ _BITS[: block.shape[1]]).tolist()):
            if not beaten >> i & 1:
                winners.append(i)
                beaten |= rivals
        kept += order.take(winners).tolist()
        order = order[len(_BITS) :]
        if len(order):
            apart = ~_clash(block.take(winners, 1), sides, threshold).any(axis=0)
            order, sides = order[apart], sides.compress(apart, axis=1)
    return np.array(kept if most < 0 else kept[:most], np.intp)


def _clash(these: Array, those: Array, threshold: float) -> Array:
    """Whether each of `these` overlaps each of `those` too much. Both have a column for each box."""
    a, b = these[:, :, None], those[:, None]
    common = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    shared, size_a, size_b = common[0] * common[1], a[2:] - a[:2], b[2:] - b[:2]
    # The ratio of two boxes without an area is NaN, so that, as in ncnn, only the first such box stays.
    return np.asarray(~(shared / (size_a[0] * size_a[1] + size_b[0] * size_b[1] - shared) <= threshold))


def detections(labels: Array, scores: Array, boxes: Array) -> Array:
    """A row of label, score and box for each; with none, an array of shape (0,)."""
    return np.column_stack([labels, scores, boxes]) if len(labels) else np.zeros(0)
