"""Bringing a picture to a model's size and channels, and the model's answers back to the picture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized, resized_as_opencv, sampled, whole_levels
from ncnnpy.settings.settings import Fit, Size

# The grey that YOLO models are trained with.
LETTERBOX_GRAY = 114
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


@dataclass(frozen=True, eq=False)
class Framing:
    """How a model saw a picture: resized to `inner`, with its first pixel at `corner` of an input of `size`."""

    picture: Picture
    size: Size
    inner: Size
    corner: tuple[int, int]  # Negative where it was cropped.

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


def fitted(picture: Picture, size: Size, fit: Fit) -> tuple[Array, Framing]:
    """Each fit resizes as the models that usually take it were trained: a few levels' difference moves a score."""
    own, colour = picture.size, picture.colour
    if fit is Fit.STRETCH or own == size:
        return resized(colour, size), Framing(picture, size, size, (0, 0))
    scales = size.width / own.width, size.height / own.height
    if fit is Fit.CROP:
        inner = Size(*(max(side, int(length * max(scales))) for side, length in zip(size, own, strict=True)))
        left, top = round((inner.width - size.width) / 2), round((inner.height - size.height) / 2)
        pixels = resized(colour, inner)[top : top + size.height, left : left + size.width]
        return pixels, Framing(picture, size, inner, (-left, -top))

    inner = Size(*(max(1, round(length * min(scales))) for length in own))
    left, top = (size.width - inner.width) // 2, (size.height - inner.height) // 2
    pixels = np.full((*size[::-1], colour.shape[2]), LETTERBOX_GRAY * (257 if picture.is_deep else 1), colour.dtype)
    pixels[top : top + inner.height, left : left + inner.width] = resized_as_opencv(colour, inner)
    return pixels, Framing(picture, size, inner, (left, top))


def with_channels(colour: Array, channels: int) -> Array:
    """Gray as RGB, or RGB as its luma."""
    if colour.shape[2] == channels:
        return colour
    if channels == 3:
        return colour.repeat(3, axis=2)
    if colour.dtype == np.uint8:
        return np.atleast_3d(np.asarray(Image.fromarray(colour).convert("L")))
    return whole_levels(colour @ LUMA, colour.dtype)
