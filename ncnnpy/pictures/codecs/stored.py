"""A picture as its file holds it, and turning it upright."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.metadata import Metadata
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import whole_levels

# For each EXIF orientation: whether rows and columns swap, and then the direction of each.
_ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def check_size(width: int, height: int) -> None:
    """Pillow's limit, for what it does not decode."""
    if Image.MAX_IMAGE_PIXELS and width * height > 2 * Image.MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError(f"{width}x{height} is over the limit of {2 * Image.MAX_IMAGE_PIXELS} pixels")


def straightened(pixels: Array) -> Array:
    """Of colours that were stored multiplied by the alpha, which comes last."""
    colour, alpha, white = pixels[:, :, :-1], pixels[:, :, -1:], np.iinfo(pixels.dtype).max
    return np.dstack([whole_levels(colour * (np.float32(white) / np.maximum(alpha, 1)), pixels.dtype), alpha])


@dataclass(frozen=True, eq=False)
class Stored:
    pixels: Array
    """Gray or RGB, with any alpha last."""
    orientation: int
    icc: bytes | None
    metadata: Metadata
    is_first_of: str = ""
    """Such as "3 pages", if the file holds more than this picture."""

    def upright(self) -> Picture:
        swapped, down, across = _ORIENTATIONS.get(self.orientation, (0, 1, 1))
        pixels, metadata = self.pixels, self.metadata
        if swapped:
            pixels = pixels.swapaxes(0, 1)
            metadata = dataclasses.replace(metadata, dpi=metadata.dpi and metadata.dpi[::-1])
        return dataclasses.replace(Picture.of(pixels[::down, ::across], self.icc), metadata=metadata)
