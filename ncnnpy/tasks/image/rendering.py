"""The picture that a model made, at the size and with the bits that the settings ask for."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.picture import Picture, with_dtype
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.settings.settings import Colormap, Settings, Size
from ncnnpy.tasks.image import maps
from ncnnpy.tasks.result import Result

MAX_PIXELS = 1 << 31


@dataclass(frozen=True, eq=False)
class Rendering(Result):
    """A picture that a model made. One that could be tiled has no `outputs`: its values never reach the host."""

    _blob: str = dataclasses.field(repr=False)
    _bgr: bool = dataclasses.field(default=False, repr=False)

    @property
    def array(self) -> Array:
        """(h, w) gray, or (h, w, channels) with any alpha last; as deep as the input, or as `bits` says.

        The colours are RGB, or BGR if the predictor was told that arrays are.
        """
        picture = self._drawn()
        return np.ascontiguousarray(picture.swapped().to_array()) if self._bgr else picture.to_array()

    def _drawn(self) -> Picture:
        assert self._picture is not None
        return self._picture

    def _json(self) -> dict[str, Any]:
        (width, height), channels = self._drawn().size, sum(plane.shape[2] for plane in self._drawn().raster.planes)
        return {"width": width, "height": height, "outputs": {self._blob: [channels, height, width]}}

    def _rows(self) -> list[tuple[str, ...]]:
        return [(f"a picture of {self._drawn().size}",)]


def result_size(own: Size, scale: float) -> Size:
    size = Size(*(max(1, round(side * scale)) for side in own))
    if math.prod(size) > MAX_PIXELS:
        raise InputError(f"a result of {size} is too large: the limit is {MAX_PIXELS:,} pixels")
    return size


def at_size(picture: Picture, size: Size) -> Picture:
    if picture.size == size and (picture.alpha is None or picture.alpha.shape[1::-1] == size):
        return picture
    alpha = None if picture.alpha is None else resized(picture.alpha, size, Image.Resampling.BICUBIC)
    return dataclasses.replace(picture, stored=resized(picture.colour, size, Image.Resampling.LANCZOS), alpha=alpha)


def result_dtype(picture: Picture, given: Settings) -> np.dtype[np.unsignedinteger]:
    return np.dtype(f"uint{given.bits}") if given.bits else picture.raster.planes[0].dtype


def deepened(picture: Picture, given: Settings) -> Picture:
    """With the bits that the result will have."""
    if (dtype := result_dtype(picture, given)) == picture.raster.planes[0].dtype:
        return picture
    alpha = None if picture.alpha is None else with_dtype(picture.alpha, dtype)
    return dataclasses.replace(picture, stored=with_dtype(picture.colour, dtype), alpha=alpha)


def from_shares(shares: Sequence[Array], source: Picture, given: Settings, is_map: bool) -> Picture:
    """What (h, w) planes from 0 to 1 make of `source`. A map has no colours, so it takes no profile and no alpha."""
    if given.cutout:
        return maps.cut_out(deepened(source, given), shares[0])
    dtype = result_dtype(source, given)
    if given.colormap and given.colormap is not Colormap.GRAY:
        colour = maps.coloured(shares[0], given.colormap, dtype)
    else:
        colour = np.dstack([whole_levels(plane * np.iinfo(dtype).max, dtype) for plane in shares])
    if is_map:
        return dataclasses.replace(source, stored=colour, alpha=None, icc=None)
    return dataclasses.replace(
        source, stored=colour, alpha=None if source.alpha is None else with_dtype(source.alpha, dtype)
    )
