"""Resizing arrays of pixels."""

from __future__ import annotations

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.settings.settings import Size


def resized(pixels: Array, size: Size, method: Image.Resampling = Image.Resampling.BILINEAR) -> Array:
    """(h, w, 1 or 3) pixels through one of Pillow's filters, which widen as they shrink so that nothing aliases."""
    if pixels.shape[1::-1] == size:
        return pixels
    if pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
        return np.atleast_3d(np.asarray(image.resize(size, method)))
    planes = (Image.fromarray(plane.astype(np.float32)).resize(size, method) for plane in pixels.transpose(2, 0, 1))
    return np.dstack([whole_levels(np.asarray(plane), pixels.dtype) for plane in planes])


def resized_as_opencv(pixels: Array, size: Size) -> Array:
    """Bilinear as OpenCV and ncnn do it, to the last bit: four pixels for each, with weights of 11 bits."""
    (ys, row_weights), (xs, column_weights) = _taps(pixels.shape[0], size.height), _taps(pixels.shape[1], size.width)
    total = np.full((size.height, size.width, pixels.shape[2]), 2, np.int64 if pixels.itemsize > 1 else np.int32)
    for y, weight in zip(ys, row_weights, strict=True):
        rows = pixels[y].astype(total.dtype)
        across = rows.take(xs[0], 1) * column_weights[0, :, None] + rows.take(xs[1], 1) * column_weights[1, :, None]
        total += (across >> 4) * weight[:, None, None] >> 16
    return np.asarray(total >> 2, pixels.dtype)


def _taps(length: int, count: int) -> tuple[Array, Array]:
    """The two neighbours of each of `count` places along an axis, and their weights: both (2, count)."""
    before, share = np.divmod(((np.arange(count) + 0.5) * (length / count) - 0.5).astype(np.float32), 1)
    neighbours = np.stack([before, before + 1]).clip(0, length - 1).astype(np.intp)
    return neighbours, np.rint(np.stack([1 - share, share]) * 2048).astype(np.int32)


def sampled(values: Array, ys: Array, xs: Array) -> Array:
    """`values` at each pair of a y and an x, from the four pixels around it. The first pixel's centre is at 0.5."""
    for axis, places in enumerate((ys, xs)):
        last = values.shape[axis] - 1
        before, share = np.divmod((places - 0.5).clip(0, last), 1)
        near, far = (values.take(np.minimum(before + k, last).astype(np.intp), axis) for k in (0, 1))
        share = share.astype(np.float32).reshape(-1, *[1] * (values.ndim - 1 - axis))
        values = near * (1 - share) + far * share
    return values


def whole_levels(values: Array, dtype: np.dtype[np.unsignedinteger]) -> Array:
    return np.rint(values).clip(0, np.iinfo(dtype).max).astype(dtype)
