"""What a frame's tags say of its colours. The numbers are those of ITU-T H.273, which FFmpeg uses too."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import av
import numpy as np

from ncnnpy.raster import Matrix

RGB, BT709, UNSPECIFIED, BT601 = 0, 1, 2, 5
LIMITED, FULL = 1, 2
WEIGHTS = {
    BT709: (0.2126, 0.0722),
    UNSPECIFIED: (0.299, 0.114),
    4: (0.3, 0.11),
    BT601: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
"""The shares of red and of blue in the luma, for each matrix. Like FFmpeg, we read an untagged frame as BT.601."""
MOST_SD_ROWS = 576


class Tags(NamedTuple):
    matrix: int = BT709
    range: int = LIMITED
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @staticmethod
    def of(frame: av.VideoFrame) -> Tags:
        is_full = frame.color_range == FULL or frame.format.name.startswith("yuvj")
        return Tags(frame.colorspace, FULL if is_full else LIMITED, frame.color_primaries, frame.color_trc)

    @staticmethod
    def after(frame: av.VideoFrame | None, form: av.VideoFormat) -> Tags:
        """For a result in `form` that stands in for `frame`, or for a picture."""
        tags = Tags.of(frame) if frame else Tags()
        if form.is_rgb or form.name.startswith("yuvj"):
            return tags._replace(matrix=RGB if form.is_rgb else BT601, range=FULL)
        if frame is None or frame.format.is_rgb or tags.matrix not in WEIGHTS:
            return tags._replace(matrix=BT709, range=LIMITED)
        # Players guess a missing matrix by the size. A small frame may have grown, so its matrix is now stated.
        is_guessed_small = tags.matrix == UNSPECIFIED and frame.height <= MOST_SD_ROWS
        return tags._replace(matrix=6 if is_guessed_small else tags.matrix, range=LIMITED)

    def put_on(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        target.colorspace, target.color_range, target.color_primaries, target.color_trc = self

    def has_levels_of(self, other: Tags) -> bool:
        """Whether the same samples mean the same RGB."""
        return self.range == other.range and WEIGHTS.get(self.matrix) == WEIGHTS.get(other.matrix)


@cache
def to_rgb(matrix: int, is_full: bool, bits: int) -> Matrix:
    """From samples of Y, Cb and Cr to RGB on a scale of 0 to 255."""
    red, blue = WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    from_rgb = np.array([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])
    unit = 1 << (bits - 8)
    spans = np.full(3, (1 << bits) - 1) if is_full else np.array([219, 224, 224]) * unit
    zeros = np.array([0 if is_full else 16, 128, 128]) * unit
    factors = 255 * np.linalg.inv(from_rgb) / spans
    return tuple(map(tuple, np.column_stack([factors, -factors @ zeros]).tolist()))
