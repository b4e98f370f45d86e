"""How a player shows a stored frame: turned and mirrored by the display matrix, and stretched to square pixels."""

from __future__ import annotations

import math
import struct
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
import numpy as np

from ncnnpy.arrays import Array


class Display(NamedTuple):
    """The stored frame is stretched, then mirrored top to bottom if `is_mirrored`, then turned anticlockwise."""

    degrees: int = 0
    is_mirrored: bool = False
    pixel_shape: Fraction = Fraction(1)
    """A pixel's width over its height."""

    @staticmethod
    def of(frame: av.VideoFrame) -> Display:
        try:
            matrix = frame.side_data.get("DISPLAYMATRIX")
        except ValueError:  # The frame also has side data of a kind that PyAV does not know.
            return Display(frame.rotation % 360)
        if matrix is None:
            return Display()
        # With y downwards, a stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
        return Display(round(math.degrees(math.atan2(-b, a))) % 360, a * d < b * c)

    @property
    def kept(self) -> Display:
        """The part that only rearranges pixels, which the result keeps. The rest is done by `resampled`."""
        return Display() if self.degrees % 90 else Display(self.degrees, self.is_mirrored)

    @property
    def matrix(self) -> list[int]:
        """Of the turn and the mirroring, in FFmpeg's fixed point."""
        cos, sin = (round(65536 * f(math.radians(self.degrees))) for f in (math.cos, math.sin))
        sign = -1 if self.is_mirrored else 1
        return [cos, -sin, 0, sign * sin, sign * cos, 0, 0, 0, 1 << 30]

    def upright(self, stored: Array) -> Array:
        """A view of an (h, w, c) plane of a `resampled` frame."""
        degrees, is_mirrored, _ = self.kept
        return _turned(stored[::-1] if is_mirrored else stored, degrees)

    def stored(self, upright: Array) -> Array:
        """The inverse of `upright`."""
        degrees, is_mirrored, _ = self.kept
        return _turned(upright, -degrees)[:: -1 if is_mirrored else 1]

    def resampled(self, frame: av.VideoFrame) -> av.VideoFrame:
        """With square pixels, and with a turn that is no right angle done. Most frames need neither."""
        if self.pixel_shape != 1:
            # One side grows, so that no detail is lost.
            sides = (frame.width, self.pixel_shape), (frame.height, 1 / self.pixel_shape)
            width, height = (2 * round(side * factor / 2) if factor > 1 else side for side, factor in sides)
            frame = frame.reformat(width, height, interpolation="BICUBIC", threads=1)
        return self._rotated(frame) if self.degrees % 90 else frame

    def _rotated(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Within the frame's own size, as FFmpeg's player does it."""
        graph = av.filter.Graph()
        source = graph.add(
            "buffer",
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
            f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}",
        )
        mirror = graph.add("vflip" if self.is_mirrored else "null")
        graph.link_nodes(source, mirror, graph.add("rotate", f"-{self.degrees}*PI/180"), graph.add("buffersink"))
        graph.vpush(frame)
        return graph.vpull()


def _turned(plane: Array, degrees: int) -> Array:
    return np.rot90(plane, degrees // 90) if degrees else plane
