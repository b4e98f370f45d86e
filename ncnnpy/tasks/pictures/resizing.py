"""Resizing arrays of pixels."""

from __future__ import annotations

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.tasks.settings import Size


def resized(pixels: Array, size: Size, method: Image.Resampling = Image.Resampling.BILINEAR) -> Array:
    """(h, w, 1 or 3) pixels through one of Pillow's filters, which widen as they shrink so that nothing aliases."""
    if pixels.shape[1::-1] == size:
        return pixels
    if pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
        return np.atleast_3d(np.asarray(image.resize(size, method)))
    planes = (Image.fromarray(plane.astype(np.float32)).resize(size, method) for plane in pixels.transpose(2, 0, 1))
    return np.dstack([whole_levels(np.asarray(plane), pixels.dtype) for plane in planes])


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
    return np.rint(values).clip(0, np.iinfo(dtype).max).astype(dtype)  # type: ignore[no-any-return]
