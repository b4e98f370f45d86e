"""Drawing answers on a picture, with lines and letters in proportion to its size."""

from __future__ import annotations

import colorsys
import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from ncnnpy.arrays import Array
from ncnnpy.pictures.fonts import font_for
from ncnnpy.pictures.marks import Colour, Mark, marked
from ncnnpy.pictures.picture import Picture

Point = Sequence[float]

SLATE, WHITE, MINT = (32, 36, 44), (255, 255, 255), (60, 255, 170)
TINT_OPACITY = 115
LEAST_KEYPOINT_SCORE = 0.5
MOST_LARGE_DOTS = 40
# Pillow's shapes are jagged, so they are drawn at three times their size: a slanted line only up to this many pixels.
ZOOM, SMOOTH_SIDE = 3, 600
# Chains of COCO's 17 keypoints: the face, the arms, the trunk and the legs.
LIMBS = ((3, 1, 0, 2, 4), (9, 7, 5), (10, 8, 6), (5, 6, 12, 11, 5), (11, 13, 15), (12, 14, 16))


def colour_of(index: int | None) -> Colour:
    """Steps of the golden angle keep the hues of any few classes apart."""
    if index is None:
        return SLATE
    red, green, blue = colorsys.hsv_to_rgb((0.58 + index * 0.381966) % 1, 0.8, 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


class Canvas:
    """Each shape becomes marks no larger than itself, so the cost does not grow with the picture."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._tints: list[Mark] = []
        self._marks: list[Mark] = []
        side = math.sqrt(math.prod(picture.size))
        self._line = round(max(2, side / 260))
        self._letter = round(max(10, side / 38))
        self._plate_height = _plate_height(self._letter)

    def tint(self, mask: Array, corner: tuple[int, int], index: int) -> None:
        self._tints.append(Mark.at(*corner, colour_of(index), mask * np.uint8(TINT_OPACITY)))

    def outline(self, corners: Sequence[Point], index: int) -> None:
        colour, half = colour_of(index), self._line / 2
        for (x1, y1), (x2, y2) in itertools.pairwise([*corners, corners[0]]):
            if x1 == x2 or y1 == y2:
                left, top, right, bottom = (
                    round(x - half) for x in (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
                )
                self._marks.append(Mark(left, top, right + self._line, bottom + self._line, colour))
            else:
                self._stroke((x1, y1), (x2, y2), colour)

    def skeleton(self, keypoints: Sequence[Point]) -> None:
        sure = {i: point for i, point in enumerate(keypoints) if point[2] >= LEAST_KEYPOINT_SCORE}
        for index, chain in enumerate(LIMBS if len(keypoints) == 17 else ()):
            for start, end in itertools.pairwise(chain):
                if start in sure and end in sure:
                    self._stroke(sure[start], sure[end], colour_of(index + 1))
        if len(keypoints) > MOST_LARGE_DOTS:
            self._speckle(list(sure.values()))
            return
        side, rim = 3 * self._line, max(1, self._line // 3)
        for x, y, *_ in sure.values():
            left, top, inner = round(x - side / 2), round(y - side / 2), side - 2 * rim
            self._marks.append(Mark.at(left, top, SLATE, _disc(side)))
            self._marks.append(Mark.at(left + rim, top + rim, WHITE, _disc(inner)))

    def tag(self, text: str, corner: Point, index: int | None) -> None:
        """A label that stands on `corner`, moved as far as it must be to stay in the picture."""
        self._plate(text, round(corner[0] - self._line / 2), round(corner[1]) - self._plate_height, index)

    def legend(self, entries: Sequence[tuple[str, int | None]]) -> None:
        """Labels down from the top left corner, as many as fit."""
        pitch = self._plate_height + self._line
        for row, (text, index) in enumerate(entries[: max(1, self._picture.size.height // pitch)]):
            self._plate(text, self._line, self._line + row * pitch, index)

    def finish(self) -> Picture:
        return marked(self._picture, [*self._tints, *self._marks])

    def _speckle(self, points: Sequence[Point]) -> None:
        """Dots that are small enough to stay apart."""
        if points:
            extent = float(np.ptp(np.array(points)[:, :2], axis=0).max())
            side = max(2, round(extent / math.sqrt(len(points)) / 4))
            self._marks += [Mark.at(round(x - side / 2), round(y - side / 2), MINT, _disc(side)) for x, y, *_ in points]

    def _plate(self, text: str, x: int, y: int, index: int | None) -> None:
        """Words are set one by one: a label and a score each come again in the next frames, though the pair may not."""
        words = [_word(word, self._letter) for word in text.split()]
        gap, ground, (most_x, most_y) = round(0.3 * self._letter), colour_of(index), self._picture.size
        width, height = gap + sum(word.shape[1] + gap for word in words), self._plate_height
        x, y = max(0, min(x, most_x - width)), max(0, min(y, most_y - height))
        self._marks.append(Mark(x, y, x + width, y + height, ground))
        is_light = 0.299 * ground[0] + 0.587 * ground[1] + 0.114 * ground[2] > 150
        for word in words:
            self._marks.append(Mark.at(x + gap, y, SLATE if is_light else WHITE, word))
            x += gap + word.shape[1]

    def _stroke(self, start: Point, end: Point, colour: Colour) -> None:
        """A line with round ends, on a sheet that holds just the part of it that is in the picture."""
        ends, size = [start[:2], end[:2]], self._picture.size
        left, top = (max(math.floor(min(axis) - self._line), 0) for axis in zip(*ends, strict=True))
        right, bottom = (min(math.ceil(max(start[i], end[i]) + self._line), size[i]) for i in (0, 1))
        if left >= right or top >= bottom:
            return
        zoom = min(ZOOM, max(1, SMOOTH_SIDE // max(right - left, bottom - top)))
        sheet = Image.new("L", ((right - left) * zoom, (bottom - top) * zoom))
        pen, radius = ImageDraw.Draw(sheet), (self._line * zoom - 1) / 2
        points = [((x - left) * zoom, (y - top) * zoom) for x, y in ends]
        pen.line(points, 255, self._line * zoom)
        for x, y in points:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
        self._marks.append(Mark.at(left, top, colour, np.asarray(sheet.reduce(zoom))))


def _plate_height(letter: int) -> int:
    return round(1.4 * letter)


@lru_cache(maxsize=128)
def _disc(side: int) -> Array:
    sheet = Image.new("L", (side * ZOOM, side * ZOOM))
    ImageDraw.Draw(sheet).ellipse((0, 0, sheet.width - 1, sheet.height - 1), 255)
    return np.asarray(sheet.reduce(ZOOM))


@lru_cache(maxsize=512)
def _word(text: str, letter: int) -> Array:
    font = font_for(text, letter)
    sheet = Image.new("L", (math.ceil(font.getlength(text)), _plate_height(letter)))
    ImageDraw.Draw(sheet).text((0, sheet.height / 2), text, 255, font, anchor="lm")
    return np.asarray(sheet)
