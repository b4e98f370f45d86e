"""Pictures on their way to shaders/sample.comp: a header for each, then its bytes as they lie in the host's memory."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.layout import round_up
from ncnnpy.raster import Shot

_HEADER = struct.Struct("23i17fi")
"""The fields of the shader's `Header`, in order."""
_ALIGNMENT = 64
_MOST_WASTE = 1.5
"""A view goes up with the gaps in it, such as alpha or the padding of its rows, if that is at most this much longer."""
_MOST_TAPS = 1 << 14
"""The source pixels of one thread. Some drivers silently stop a shader after 65,535 iterations."""


class Parcel(NamedTuple):
    """What is to be copied into a buffer."""

    parts: list[tuple[int, Array]]
    """Runs of bytes, each with its start."""
    size: int


def most_bytes(shot: Shot) -> float:
    """A bound on the room that a picture takes. It is infinite if the kernel cannot take the picture."""
    if 4 * math.prod(_radius(shot)) > _MOST_TAPS:
        return math.inf
    arrays = [x for x in (*shot.raster.planes, shot.viewport.taps) if x is not None]
    return sum(_MOST_WASTE * array.nbytes + _ALIGNMENT for array in arrays) + _HEADER.size + _ALIGNMENT


def parcel(shots: Sequence[Shot]) -> Parcel:
    parts, headers = [], []
    end = round_up(_HEADER.size * len(shots), _ALIGNMENT)
    for shot in shots:
        (width, height), channels = shot.raster.size, []
        for plane in shot.raster.planes:
            run, first, (row, column, channel) = _run_of(plane)
            shifts = _shift(width, plane.shape[1]), _shift(height, plane.shape[0])
            channels += [(end + first + i * channel, column, row, *shifts) for i in range(plane.shape[2])]
            parts.append((end, run))
            end += round_up(len(run), _ALIGNMENT)
        headers.append(_header(shot, (channels * 3)[:3], end))
        if (taps := shot.viewport.taps) is not None:
            parts.append((end, taps.reshape(-1).view(np.uint8)))
            end += round_up(taps.nbytes, _ALIGNMENT)
    return Parcel([(0, np.frombuffer(b"".join(headers), np.uint8)), *parts], end)


def _header(shot: Shot, channels: Sequence[tuple[int, ...]], taps_start: int) -> bytes:
    raster, viewport = shot
    return _HEADER.pack(
        *(number for field in zip(*channels, strict=True) for number in field),
        raster.planes[0].itemsize,
        viewport.antialias,
        *raster.size,
        *viewport.inner,
        *viewport.corner,
        *_scale(shot),
        *_radius(shot),
        -1 if viewport.fill is None else viewport.fill,
        *(number for row in (raster.matrix * 3)[:3] for number in row),
        0 if viewport.taps is None else taps_start // 4,
    )


def _scale(shot: Shot) -> tuple[float, float]:
    (width, height), inner = shot.raster.size, shot.viewport.inner
    return width / inner[0], height / inner[1]


def _radius(shot: Shot) -> tuple[float, float]:
    across, down = _scale(shot) if shot.viewport.antialias else (1, 1)
    return max(across, 1), max(down, 1)


def _shift(whole: int, subsampled: int) -> int:
    """How often `whole` was halved, rounding up."""
    return ((whole - 1) // subsampled).bit_length()


def _run_of(plane: Array) -> tuple[Array, int, tuple[int, ...]]:
    """One run of bytes that holds a view, where the view starts in it, and its strides."""
    if not plane.flags.c_contiguous:
        reaches = [(n - 1) * stride for n, stride in zip(plane.shape, plane.strides, strict=True)]
        length = sum(map(abs, reaches)) + plane.itemsize
        if length <= _MOST_WASTE * plane.nbytes and plane.flags.aligned:
            lowest = plane[tuple(slice(-1, None) if reach < 0 else slice(1) for reach in reaches)]
            run = as_strided(lowest.view(np.uint8), (length,), (1,), writeable=False)
            return run, -sum(reach for reach in reaches if reach < 0), plane.strides
        plane = np.ascontiguousarray(plane)
    return plane.reshape(-1).view(np.uint8), 0, plane.strides
