"""8-bit pictures to planes of floats. The arithmetic is ncnn's fixed point, so results agree to the bit."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError

_CHANNELS = {1: "RGB", 2: "BGR", 3: "Y", 4: "RGBA", 5: "BGRA"}
_GRAY_WEIGHTS = {"R": 77, "G": 150, "B": 29}
"""In 256ths."""
_ONE = 1 << 11
"""A whole weight in resizing."""
_BAND_ROWS = 16
"""Few enough that the work on them stays in the cache."""


class PixelType(IntEnum):
    """The low 16 bits are the picture's format, and the high ones the format to convert to, if any."""

    PIXEL_CONVERT_SHIFT = 16
    PIXEL_FORMAT_MASK = 0x0000FFFF
    PIXEL_CONVERT_MASK = 0xFFFF0000
    PIXEL_RGB = 1
    PIXEL_BGR = 2
    PIXEL_GRAY = 3
    PIXEL_RGBA = 4
    PIXEL_BGRA = 5
    PIXEL_RGB2BGR = PIXEL_RGB | PIXEL_BGR << 16
    PIXEL_RGB2GRAY = PIXEL_RGB | PIXEL_GRAY << 16
    PIXEL_RGB2RGBA = PIXEL_RGB | PIXEL_RGBA << 16
    PIXEL_RGB2BGRA = PIXEL_RGB | PIXEL_BGRA << 16
    PIXEL_BGR2RGB = PIXEL_BGR | PIXEL_RGB << 16
    PIXEL_BGR2GRAY = PIXEL_BGR | PIXEL_GRAY << 16
    PIXEL_BGR2RGBA = PIXEL_BGR | PIXEL_RGBA << 16
    PIXEL_BGR2BGRA = PIXEL_BGR | PIXEL_BGRA << 16
    PIXEL_GRAY2RGB = PIXEL_GRAY | PIXEL_RGB << 16
    PIXEL_GRAY2BGR = PIXEL_GRAY | PIXEL_BGR << 16
    PIXEL_GRAY2RGBA = PIXEL_GRAY | PIXEL_RGBA << 16
    PIXEL_GRAY2BGRA = PIXEL_GRAY | PIXEL_BGRA << 16
    PIXEL_RGBA2RGB = PIXEL_RGBA | PIXEL_RGB << 16
    PIXEL_RGBA2BGR = PIXEL_RGBA | PIXEL_BGR << 16
    PIXEL_RGBA2GRAY = PIXEL_RGBA | PIXEL_GRAY << 16
    PIXEL_RGBA2BGRA = PIXEL_RGBA | PIXEL_BGRA << 16
    PIXEL_BGRA2RGB = PIXEL_BGRA | PIXEL_RGB << 16
    PIXEL_BGRA2BGR = PIXEL_BGRA | PIXEL_BGR << 16
    PIXEL_BGRA2GRAY = PIXEL_BGRA | PIXEL_GRAY << 16
    PIXEL_BGRA2RGBA = PIXEL_BGRA | PIXEL_RGBA << 16


def to_planes(
    buffer: Any,
    kind: int,
    size: tuple[int, int],
    stride: int | None,
    region: tuple[int, ...] = (),
    target: tuple[int, ...] = (),
) -> Array:
    """The (c, h, w) floats of a picture's `region` (x, y, w, h), resized to `target`. Sizes are (w, h)."""
    have, want = _CHANNELS.get(kind & 0xFFFF), _CHANNELS.get(kind >> 16 or kind)
    if not have or not want:
        raise InputError(f"{kind} is not a pixel type")
    if min(*size, *target) < 1:
        raise InputError(f"a picture cannot have the size {min(size, target or size, key=min)}")
    picture = _picture(buffer, *size, len(have), stride)
    if region:
        x, y, w, h = region
        if min(x, y) < 0 or min(w, h) < 1 or x + w > size[0] or y + h > size[1]:
            raise InputError(f"the region of {w}x{h} at ({x}, {y}) is not inside the picture of {size[0]}x{size[1]}")
        picture = picture[y : y + h, x : x + w]
    if target and picture.shape[1::-1] != target:
        picture = _resize(picture, *target)
    channels = dict(zip(have, picture.transpose(2, 0, 1), strict=True))
    planes = np.empty((len(want), *picture.shape[:2]), np.float32)
    for plane, name in zip(planes, want, strict=True):
        plane[...] = _channel(channels, name)
    return planes


def _picture(buffer: Any, w: int, h: int, channels: int, stride: int | None) -> Array:
    """The (h, w, c) view of a buffer whose rows are `stride` bytes apart."""
    array = np.asarray(memoryview(buffer))
    if array.itemsize != 1:
        raise InputError(f"pixels must be bytes (uint8), not {array.dtype}")
    dense = np.ascontiguousarray(array)
    if stride is None:
        stride = w * channels
    elif array.ndim > 1 and stride == array.strides[0]:  # a slice of a larger picture, whose rows have just moved
        stride = dense.strides[0]
    if stride < w * channels or dense.size < (h - 1) * stride + w * channels:
        raise InputError(f"{dense.size:,} bytes in rows of {stride} do not hold {w}x{h} pixels of {channels} channels")
    return np.ndarray((h, w, channels), np.uint8, dense, strides=(stride, channels, 1))


def _channel(channels: dict[str, Array], name: str) -> Array | int:
    if name in channels:
        return channels[name]
    if name == "A":
        return 255
    if name == "Y":
        return sum(channels[color].astype(np.uint16) * weight for color, weight in _GRAY_WEIGHTS.items()) >> 8
    return channels["Y"]


def _taps(source: int, target: int) -> tuple[Array, Array]:
    """For each place along an axis, its two neighbours in the source and their weights: both (2, target)."""
    position = ((np.arange(target) + 0.5) * (source / target) - 0.5).astype(np.float32).clip(0, source - 1)
    first = np.minimum(np.floor(position), max(source - 2, 0))
    fraction = position - first
    neighbours = np.stack([first, np.minimum(first + 1, source - 1)]).astype(np.intp)
    return neighbours, (np.stack([1 - fraction, fraction]) * _ONE + 0.5).astype(np.int32)


def _resize(picture: Array, w: int, h: int) -> Array:
    """Bilinear: along the rows, then down the columns. The 22 bits of weight go in three shifts."""
    height, width, channels = picture.shape
    (columns, across), (rows, down) = _taps(width, w), _taps(height, h)
    places = (columns[..., None] * channels + np.arange(channels)).reshape(2, -1)
    across = across.repeat(channels, axis=1)
    result = np.empty((h, w * channels), np.uint8)
    for start in range(0, h, _BAND_ROWS):
        band = slice(start, start + _BAND_ROWS)
        used, pairs = np.unique(rows[:, band], return_inverse=True)
        lines = picture[used].reshape(len(used), -1).astype(np.int32)
        wide = (lines.take(places[0], axis=1) * across[0] + lines.take(places[1], axis=1) * across[1]) >> 4
        upper, lower = wide[pairs.reshape(2, -1)] * down[:, band, None] >> 16
        result[band] = (upper + lower + 2) >> 2
    return result.reshape(h, w, channels)
