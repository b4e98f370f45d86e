"""Boxes on the host. An array of them has four columns: left, top, right and bottom."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array


def around(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def moved(anchors: Array, deltas: Array) -> Array:
    """Each anchor shifted by two deltas, in units of its size, and grown by the exponential of the other two."""
    sizes = anchors[:, 2:] - anchors[:, :2]
    return around(anchors[:, :2] + sizes * (deltas[:, :2] + 0.5), sizes * np.exp(deltas[:, 2:]))


def ranked(scores: Array, most: int = -1) -> Array:
    """The positions of the `most` best scores, best first. A negative number means all."""
    order = np.argsort(-scores, kind="stable")
    return order if most < 0 else order[:most]


def suppress(boxes: Array, order: Array, threshold: float, most: int = -1) -> Array:
    """The first `most` of `order` whose intersection over union with each one kept before is at most `threshold`."""
    left, top, right, bottom = boxes[order].T
    # One column for each box that is still in the running.
    rest = np.stack([left, top, right, bottom, (right - left) * (bottom - top)])
    kept: list[int] = []
    while len(order) and len(kept) != most:
        kept.append(order[0])
        best, rest = rest[:, :1], rest[:, 1:]
        across, down = np.maximum(np.minimum(rest[2:4], best[2:4]) - np.maximum(rest[:2], best[:2]), 0)
        shared = across * down
        # The ratio of two boxes without an area is NaN, so that, as in ncnn, only the first such box stays.
        apart = shared / (rest[4] + best[4] - shared) <= threshold
        order, rest = order[1:][apart], rest.compress(apart, axis=1)
    return np.array(kept, np.intp)


def detections(labels: Array, scores: Array, boxes: Array) -> Array:
    """A row of label, score and box for each; with none, an array of shape (0,)."""
    return np.column_stack([labels, scores, boxes]) if len(labels) else np.zeros(0)
