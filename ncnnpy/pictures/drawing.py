"""Drawing answers on a picture, with lines and letters in proportion to its size."""

from __future__ import annotations

import colorsys
import itertools
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import whole_levels

Colour = tuple[int, int, int]
Point = Sequence[float]

SLATE = (32, 36, 44)
TINT_OPACITY = 115
LEAST_KEYPOINT_SCORE = 0.5
# Pillow's lines are jagged, so small pictures are drawn on at up to three times their size.
SMOOTH_SIDE = 2400
# Chains of COCO's 17 keypoints: the face, the arms, the trunk and the legs.
LIMBS = ((3, 1, 0, 2, 4), (9, 7, 5), (10, 8, 6), (5, 6, 12, 11, 5), (11, 13, 15), (12, 14, 16))


def colour_of(index: int | None) -> Colour:
    """Steps of the golden angle keep the hues of any few classes apart."""
    if index is None:
        return SLATE
    red, green, blue = colorsys.hsv_to_rgb((0.58 + index * 0.381966) % 1, 0.8, 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


class Canvas:
    """Marks are gathered on clear sheets, so that the pixels under no mark keep their depth and transparency."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._zoom = min(3, max(1, SMOOTH_SIDE // max(picture.size)))
        self._tints = Image.new("RGBA", picture.size)
        self._marks = Image.new("RGBA", (picture.size.width * self._zoom, picture.size.height * self._zoom))
        self._pen = ImageDraw.Draw(self._marks)
        side = math.sqrt(math.prod(picture.size))
        self._line = round(max(1.4, side / 260) * self._zoom)
        self._letter = round(max(10, side / 38) * self._zoom)
        self._font = ImageFont.load_default(self._letter)

    def tint(self, mask: Array, corner: tuple[int, int], index: int) -> None:
        self._tints.paste((*colour_of(index), TINT_OPACITY), corner, Image.fromarray(mask))

    def outline(self, corners: Sequence[Point], index: int) -> None:
        # Going on past the start rounds that corner too.
        self._stroke([*corners, *corners[:2]], colour_of(index))

    def skeleton(self, keypoints: Sequence[Point]) -> None:
        sure = {i: point for i, point in enumerate(keypoints) if point[2] >= LEAST_KEYPOINT_SCORE}
        for index, chain in enumerate(LIMBS if len(keypoints) == 17 else ()):
            for ends in itertools.pairwise(chain):
                if sure.keys() >= set(ends):
                    self._stroke([sure[i] for i in ends], colour_of(index + 1))
        radius = 1.5 * self._line
        for x, y in map(self._zoomed, sure.values()):
            self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), "white", SLATE, self._line // 3)

    def tag(self, text: str, corner: Point, index: int | None) -> None:
        """A label that stands on `corner`, moved as far as it must be to stay in the picture."""
        x, y = self._zoomed(corner)
        self._plate(text, x - self._line / 2, y - self._plate_height, index)

    def legend(self, entries: Sequence[tuple[str, int | None]]) -> None:
        """Labels down from the top left corner, as many as fit."""
        pitch = self._plate_height + self._line
        for row, (text, index) in enumerate(entries[: max(1, self._marks.height // pitch)]):
            self._plate(text, self._line, self._line + row * pitch, index)

    def finish(self) -> Picture:
        sheet = np.asarray(Image.alpha_composite(self._tints, self._marks.reduce(self._zoom)))
        marked = sheet[:, :, 3] > 0
        colour = with_channels(self._picture.colour, 3).copy()
        alpha = None if self._picture.alpha is None else self._picture.alpha.copy()
        white = np.iinfo(colour.dtype).max
        ink, cover = np.hsplit(sheet[marked] / np.float32(255), [3])
        under = (1 - cover) * (1 if alpha is None else alpha[marked] / np.float32(white))
        colour[marked] = whole_levels((ink * white * cover + colour[marked] * under) / (cover + under), colour.dtype)
        if alpha is not None:
            alpha[marked] = whole_levels((cover + under) * white, alpha.dtype)
        return Picture(colour, alpha, self._picture.icc, self._picture.metadata)

    @property
    def _plate_height(self) -> int:
        return round(1.4 * self._letter)

    def _plate(self, text: str, x: float, y: float, index: int | None) -> None:
        text, margin, ground = " ".join(text.split()), 0.3 * self._letter, colour_of(index)
        width, height = self._font.getlength(text) + 2 * margin, self._plate_height
        x, y = max(0, min(x, self._marks.width - width)), max(0, min(y, self._marks.height - height))
        self._pen.rounded_rectangle((x, y, x + width, y + height), self._line, ground)
        is_light = np.dot(ground, (0.299, 0.587, 0.114)) > 150
        self._pen.text((x + margin, y + height / 2), text, SLATE if is_light else "white", self._font, anchor="lm")

    def _stroke(self, points: Sequence[Point], colour: Colour) -> None:
        self._pen.line([self._zoomed(point) for point in points], colour, self._line, joint="curve")

    def _zoomed(self, point: Point) -> tuple[float, float]:
        return point[0] * self._zoom, point[1] * self._zoom
