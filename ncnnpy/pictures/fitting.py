"""Bringing a picture to a model's size and channels, and the model's answers back to the picture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized, resized_as_opencv, sampled, whole_levels
from ncnnpy.raster import Matrix, Shot, Viewport
from ncnnpy.settings.settings import Fit, Pixel, Size

# The grey that YOLO models are trained with.
LETTERBOX_GRAY = 114
_CHANNELS: dict[Pixel, Matrix] = {
    Pixel.RGB: ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    Pixel.BGR: ((0, 0, 1), (0, 1, 0), (1, 0, 0)),
    Pixel.GRAY: ((0.299, 0.587, 0.114),),
}


@dataclass(frozen=True, eq=False)
class Framing:
    """How a model sees a picture: resized to `inner`, with its first pixel at `corner` of an input of `size`."""

    picture: Picture
    size: Size
    inner: Size
    corner: tuple[int, int]  # Negative where it is cropped.
    boxed: bool = False  # Whether it is letterboxed.

    @staticmethod
    def of(picture: Picture, size: Size, fit: Fit) -> Framing:
        own = picture.size
        if fit is Fit.STRETCH or own == size:
            return Framing(picture, size, size, (0, 0))
        scales = size.width / own.width, size.height / own.height
        if fit is Fit.CROP:
            inner = Size(*(max(side, int(length * max(scales))) for side, length in zip(size, own, strict=True)))
            left, top = round((inner.width - size.width) / 2), round((inner.height - size.height) / 2)
            return Framing(picture, size, inner, (-left, -top))
        inner = Size(*(max(1, round(length * min(scales))) for length in own))
        return Framing(picture, size, inner, ((size.width - inner.width) // 2, (size.height - inner.height) // 2), True)

    def shot(self, pixel: Pixel) -> Shot:
        """For a device, which makes the same pixels as `pixels` does, to within one level."""
        viewport = Viewport(self.size, self.inner, self.corner, not self.boxed, LETTERBOX_GRAY if self.boxed else None)
        return Shot(self.picture.raster.mixed(_CHANNELS[pixel]), viewport)

    def pixels(self) -> Array:
        """Each fit resizes as the models that usually take it were trained: a few levels' difference moves a score."""
        colour, (left, top), (width, height) = self.picture.colour, self.corner, self.size
        if not self.boxed:
            return resized(colour, self.inner)[-top : height - top, -left : width - left]
        gray = LETTERBOX_GRAY * (257 if self.picture.is_deep else 1)
        pixels = np.full((height, width, colour.shape[2]), gray, colour.dtype)
        pixels[top : top + self.inner.height, left : left + self.inner.width] = resized_as_opencv(colour, self.inner)
        return pixels

    def to_picture(self, points: Array) -> Array:
        """Pairs of x and y in the input, as pixels of the picture."""
        return np.asarray((points - self.corner) * np.divide(self.picture.size, self.inner))

    def back(self, plane: Array, columns: range | None = None, rows: range | None = None) -> Array:
        """An (h, w) map that covers the input, at the picture's pixels: all of them, or these columns and rows."""
        places = []
        for axis, wanted in enumerate((columns, rows)):
            own = self.picture.size[axis]
            centres = np.array(range(own) if wanted is None else wanted) + 0.5
            places.append(
                (centres * self.inner[axis] / own + self.corner[axis]) * plane.shape[1 - axis] / self.size[axis]
            )
        return sampled(plane, places[1], places[0])


def with_channels(colour: Array, channels: int) -> Array:
    """Gray as RGB, or RGB as its luma."""
    if colour.shape[2] == channels:
        return colour
    if channels == 3:
        return colour.repeat(3, axis=2)
    if colour.dtype == np.uint8:
        return np.atleast_3d(np.asarray(Image.fromarray(colour).convert("L")))
    return whole_levels(colour @ np.array(_CHANNELS[Pixel.GRAY], np.float32).T, colour.dtype)
