"""Cutting a rectangle out of a picture, at any angle, and bringing places in it back to the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture, eight_bits
from ncnnpy.settings.settings import Size


@dataclass(frozen=True)
class Window:
    """Its pixels are as large as the picture's. Where it reaches beyond the picture, the edge is repeated."""

    centre: tuple[float, float]
    size: Size
    angle: float = 0.0
    """In radians, clockwise."""

    @staticmethod
    def at(centre: ArrayLike, sides: ArrayLike, angle: float = 0.0) -> Window:
        """An upright one is moved onto whole pixels, so that they can be copied as they are."""
        whole, middle = np.maximum(np.rint(sides), 1), np.asarray(centre, float)
        x, y = (middle if angle else np.rint(middle - whole / 2) + whole / 2).tolist()
        return Window((x, y), Size(int(whole[0]), int(whole[1])), angle)

    @property
    def axes(self) -> Array:
        """Rows with the directions of its own x and y."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    @property
    def corners(self) -> Array:
        """Clockwise, from its own top left."""
        return self.to_picture(np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], self.size))

    def turned(self, quarters: int) -> Window:
        """The same rectangle, with another of its sides for the top."""
        size = Size(*self.size[::-1]) if quarters % 2 else self.size
        return Window(self.centre, size, self.angle + quarters * math.pi / 2)

    def to_picture(self, points: ArrayLike) -> Array:
        return np.asarray((np.asarray(points) - np.divide(self.size, 2)) @ self.axes + self.centre)

    def cut(self, picture: Picture) -> Picture:
        corners, rim = self.corners, 2 if self.angle else 0  # The filter looks two pixels further.
        first, last = np.rint(corners.min(axis=0)).astype(int) - rim, np.rint(corners.max(axis=0)).astype(int) + rim
        columns, rows = (np.arange(first[i], last[i]).clip(0, picture.size[i] - 1) for i in (0, 1))
        patch = picture.colour[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if patch.shape[:2] != (len(rows), len(columns)):
            patch = patch.take(rows - rows[0], 0).take(columns - columns[0], 1)
        if not self.angle:
            return Picture(patch)
        matrix = np.column_stack([*self.axes, corners[0] - first]).ravel().tolist()
        image = Picture(eight_bits(patch)).to_image()
        return Picture.of(
            np.asarray(image.transform(self.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC))
        )
