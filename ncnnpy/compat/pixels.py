"""8-bit pictures to planes of floats. The arithmetic is ncnn's fixed point, so results agree to the bit."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.raster import Matrix

_CHANNELS = {1: "RGB", 2: "BGR", 3: "Y", 4: "RGBA", 5: "BGRA"}
_GRAY_WEIGHTS = {"R": 77, "G": 150, "B": 29}
"""In 256ths."""
_ONE = 1 << 11
"""A whole weight in resizing."""
_BAND_VALUES = 1 << 16
"""The host resizes this many at a time: few enough that the work on them stays in the cache."""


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


class Resizing(NamedTuple):
    """A picture and the size and channels that it is to get."""

    rows: Array
    """A copy of the rows that are needed, as (h, w, c), since the program may fill its buffer again."""
    taps: Array
    """For each column of the result, then each row: its two neighbours in `rows`, and their weights."""
    size: tuple[int, int]
    have: str
    want: str
    """The channels, as letters."""
    has_all_rows: bool

    @property
    def colours(self) -> Matrix:
        """From the first three channels to those that are wanted, which cannot include alpha."""
        return _colours(self.have, self.want)

    def planes(self) -> Array:
        """The (c, h, w) floats."""
        if self.rows.shape[1::-1] == self.size and self.has_all_rows:
            levels = self.rows.transpose(2, 0, 1)
        else:
            levels = _resize(self.rows, self.taps[: self.size[0]].T, self.taps[self.size[0] :].T)
        channels = dict(zip(self.have, levels, strict=True))
        planes = np.empty((len(self.want), *self.size[::-1]), np.float32)
        for plane, name in zip(planes, self.want, strict=True):
            plane[...] = _channel(channels, name)
        return planes


def read_pixels(
    buffer: Any,
    kind: int,
    size: tuple[int, int],
    stride: int | None,
    region: tuple[int, ...] = (),
    target: tuple[int, ...] = (),
) -> Resizing:
    """A picture's `region` (x, y, w, h), to be resized to `target`. Sizes are (w, h)."""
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
    height, width, _ = picture.shape
    w, h = target or (width, height)
    used, taps = _tables(width, height, w, h)
    return Resizing(picture[used], taps, (w, h), have, want, has_all_rows=len(used) == height)


def normalise(batch: Array, mean: Sequence[float], norm: Sequence[float]) -> None:
    """`(value - mean) * norm` in place. Axis 1 has the channels."""
    for values, level, factor in zip(batch.swapaxes(0, 1), mean, norm, strict=True):
        shift, scale = np.float32(-level), np.float32(factor)
        if shift and scale != 1:  # ncnn rounds once, in a fused multiply-add
            np.add(np.multiply(values, scale, dtype=np.float64), shift * scale, out=values)
        elif shift:
            values += shift
        else:
            values *= scale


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


@cache
def _colours(have: str, want: str) -> Matrix:
    stored = "YYY" if have == "Y" else have[:3]

    def factors(name: str) -> tuple[float, ...]:
        if name == "Y" != have:
            return tuple(_GRAY_WEIGHTS[colour] / 256 for colour in stored)
        return tuple(float(i == max(stored.find(name), 0)) for i in range(3))

    return tuple((*factors(name), 0.0) for name in want)


@lru_cache(maxsize=64)
def _tables(width: int, height: int, w: int, h: int) -> tuple[Array, Array]:
    """The rows that a resizing reads, and its `taps`."""
    across, down = _taps(width, w), _taps(height, h)
    used = np.unique(down[:, :2])
    down[:, :2] = np.searchsorted(used, down[:, :2])
    return used, np.concatenate([across, down])


def _taps(source: int, target: int) -> Array:
    position = ((np.arange(target) + 0.5) * (source / target) - 0.5).astype(np.float32).clip(0, source - 1)
    first = np.minimum(np.floor(position), max(source - 2, 0))
    fraction = position - first
    columns = first, np.minimum(first + 1, source - 1), (1 - fraction) * _ONE + 0.5, fraction * _ONE + 0.5
    return np.stack(columns, axis=1).astype(np.int32)


def _resize(rows: Array, across: Array, down: Array) -> Array:
    """Bilinear, to (c, h, w): along the rows, then down the columns. The 22 bits of weight go in three shifts."""
    channels, w, h = rows.shape[2], across.shape[1], down.shape[1]
    left, right = (across[:2, None].astype(np.intp) * channels + np.arange(channels)[:, None]).reshape(2, -1)
    left_weight, right_weight = np.tile(across[2:], channels)
    result = np.empty((h, channels * w), np.uint8)
    step = max(1, _BAND_VALUES // (channels * w))
    for start in range(0, h, step):
        band = slice(start, start + step)
        first, last = down[0, start], down[1, band][-1]
        lines = rows[first : last + 1].reshape(last + 1 - first, -1)
        wide = lines.take(left, axis=1, mode="clip") * left_weight
        wide += lines.take(right, axis=1, mode="clip") * right_weight
        wide >>= 4
        pairs = wide.take(down[:2, band] - first, axis=0)
        pairs *= down[2:, band, None]
        pairs >>= 16
        result[band] = (pairs[0] + pairs[1] + 2) >> 2
    return result.reshape(h, channels, w).swapaxes(0, 1)
