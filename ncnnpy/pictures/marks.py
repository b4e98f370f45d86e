"""Putting patches of colour on a picture, in its own planes. Only the pixels under a patch are touched."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.picture import Picture, Planar
from ncnnpy.pictures.planes import planar
from ncnnpy.raster import Matrix, Raster, inverse

Colour = tuple[int, int, int]


class Mark(NamedTuple):
    """A rectangle of one colour, which may reach beyond the picture."""

    left: int
    top: int
    right: int
    bottom: int
    colour: Colour
    cover: Array | None = None
    """How much of each pixel it hides, from 0 to 255. None hides them all."""

    @staticmethod
    def at(left: int, top: int, colour: Colour, cover: Array) -> Mark:
        return Mark(left, top, left + cover.shape[1], top + cover.shape[0], colour, cover)


def marked(picture: Picture, marks: Sequence[Mark]) -> Picture:
    """A copy, with each mark over those before it."""
    if isinstance(picture.stored, Planar):
        raster = Raster(tuple(plane.copy(order="K") for plane in picture.raster.planes), picture.raster.matrix)
        stored: Array | Planar = planar(raster)
    else:
        stored = with_channels(picture.colour, 3).copy()
        raster = Raster.of(stored)
    alpha = None if picture.alpha is None else picture.alpha.copy()
    channels = [(plane[:, :, i], raster.steps(plane)) for plane in raster.planes for i in range(plane.shape[2])]
    for mark in marks:
        if (inside := _clipped(mark, *picture.size)) is None:
            continue
        if alpha is not None:
            inside = _over_alpha(inside, alpha[:, :, 0])
        for (channel, steps), level in zip(channels, _levels(raster.matrix, mark.colour), strict=True):
            _paint(channel, steps, inside, level)
    return dataclasses.replace(picture, stored=stored, alpha=alpha)


@lru_cache(maxsize=256)
def _levels(matrix: Matrix, colour: Colour) -> list[int]:
    return [max(round(np.dot(row, (*colour, 1))), 0) for row in inverse(matrix)]


def _clipped(mark: Mark, width: int, height: int) -> Mark | None:
    left, top, right, bottom = max(mark.left, 0), max(mark.top, 0), min(mark.right, width), min(mark.bottom, height)
    if left >= right or top >= bottom:
        return None
    part = np.s_[top - mark.top : bottom - mark.top, left - mark.left : right - mark.left]
    return Mark(left, top, right, bottom, mark.colour, None if mark.cover is None else mark.cover[part])


def _over_alpha(mark: Mark, alpha: Array) -> Mark:
    """Make the pixels under the mark more opaque. It then has a greater share of their colour than its cover."""
    opaque = int(np.iinfo(alpha.dtype).max)
    _paint(alpha, (1, 1), mark, opaque)
    if mark.cover is None:
        return mark
    both = np.maximum(alpha[mark.top : mark.bottom, mark.left : mark.right], 1)
    return mark._replace(cover=np.minimum(mark.cover * np.float32(opaque) / both, 255))


def _paint(channel: Array, steps: tuple[int, int], mark: Mark, level: int) -> None:
    """A sample of a subsampled channel takes the cover of the first pixel that it stands for."""
    across, down = steps
    region = channel[-(-mark.top // down) : -(-mark.bottom // down), -(-mark.left // across) : -(-mark.right // across)]
    if mark.cover is None:
        region[...] = level
        return
    cover = mark.cover[-mark.top % down :: down, -mark.left % across :: across]
    under = region[touched := cover > 0].astype(np.float32)
    region[touched] = under + (level - under) * cover[touched] / 255 + 0.5
