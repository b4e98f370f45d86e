"""A picture as a viewer shows it, with all that should survive a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.metadata import Metadata
from ncnnpy.raster import Raster
from ncnnpy.settings.settings import Size


class Planar(NamedTuple):
    """Colours that are not stored as RGB, such as a video's YUV planes. A device reads them as they are."""

    raster: Raster
    to_colour: Callable[[], Array]


@dataclass(frozen=True, eq=False)
class Picture:
    stored: Array | Planar
    alpha: Array | None = None  # (h, w, 1), of the same type.
    icc: bytes | None = None
    metadata: Metadata = Metadata()  # noqa: RUF009 (it is frozen)

    @staticmethod
    def of(array: Array, icc: bytes | None = None) -> Picture:
        """A picture that shares the memory of an array of gray or RGB, with or without alpha."""
        if array.dtype not in (np.uint8, np.uint16):
            raise InputError(
                f"a picture's array holds uint8 or uint16, not {array.dtype}. To feed an array as it is, "
                "give it under the name of its input: {name: array}"
            )
        if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
            raise InputError(
                f"a picture's array is (h, w) or (h, w, channels) with up to 4 channels, not {array.shape}"
            )
        pixels = np.atleast_3d(array)
        if pixels.shape[2] in (2, 4):
            return Picture(pixels[:, :, :-1], pixels[:, :, -1:], icc)
        return Picture(pixels, None, icc)

    @cached_property
    def colour(self) -> Array:
        """(h, w, 3) RGB or (h, w, 1) gray, upright, as uint8 or uint16."""
        return self.stored.to_colour() if isinstance(self.stored, Planar) else _packed(self.stored)

    @cached_property
    def raster(self) -> Raster:
        return self.stored.raster if isinstance(self.stored, Planar) else Raster.of(self.stored)

    @cached_property
    def size(self) -> Size:
        return Size(*self.raster.size)

    @property
    def is_deep(self) -> bool:
        return self.raster.planes[0].itemsize == 2

    @property
    def is_transparent(self) -> bool:
        return self.alpha is not None and bool(self.alpha.min() < np.iinfo(self.alpha.dtype).max)

    @property
    def fitting_icc(self) -> bytes | None:
        """The profile, if its header names the colour space that the pixels are in."""
        space = b"RGB " if self.colour.shape[2] == 3 else b"GRAY"
        return self.icc if self.icc and self.icc[16:20] == space else None

    def swapped(self) -> Picture:
        """With red and blue exchanged, in the same memory."""
        pixels = self.colour if isinstance(self.stored, Planar) else self.stored
        return dataclasses.replace(self, stored=pixels[:, :, ::-1])

    def to_array(self) -> Array:
        """(h, w) for plain gray, else (h, w, channels) with any alpha last."""
        pixels = self.colour if self.alpha is None else np.concatenate([self.colour, self.alpha], axis=2)
        return pixels[:, :, 0] if pixels.shape[2] == 1 else pixels

    def to_image(self) -> Image.Image:
        """Pillow has 16 bits only for plain gray, so other pictures get 8."""
        pixels = self.to_array()
        image = Image.fromarray(pixels if pixels.ndim == 2 else eight_bits(pixels))
        if self.fitting_icc:
            image.info["icc_profile"] = self.fitting_icc
        return image


def _packed(pixels: Array) -> Array:
    """With each pixel's channels in order and no gaps, which NumPy and Pillow read many times as fast."""
    if pixels.shape[2] == 1 or pixels.strides[1:] == (3 * pixels.itemsize, pixels.itemsize):
        return pixels
    return np.stack([pixels[:, :, i] for i in range(3)], axis=2, out=np.empty(pixels.shape, pixels.dtype))


def eight_bits(pixels: Array) -> Array:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels / np.float32(257)).astype(np.uint8)


def with_dtype(pixels: Array, dtype: np.dtype[np.unsignedinteger]) -> Array:
    """The same shades in 8 bits or in 16."""
    if dtype == np.uint8:
        return eight_bits(pixels)
    return pixels if pixels.dtype == dtype else pixels.astype(dtype) * 257
