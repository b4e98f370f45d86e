"""One tile through the network: from the picture's own samples to samples of the result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture, Planar
from ncnnpy.pictures.planes import planar
from ncnnpy.pictures.resizing import whole_levels
from ncnnpy.raster import Raster, inverse
from ncnnpy.runtime.feeds import AsPixels, Pixels, Sampled, Step
from ncnnpy.runtime.planes import AsPlane
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.image.residual import PlusInput
from ncnnpy.tasks.image.tiling import Tiling
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.task import finite


@dataclass(frozen=True)
class TileRunner:
    runner: ModelRunner
    blob: str
    ends: tuple[float, float]
    """The output values of black and white."""
    is_bgr: bool
    picture: Picture
    residual_scale: int | None = None
    """Of a model whose output is added to its input."""

    def as_pixels(self, tiling: Tiling, left: int, top: int) -> list[Array]:
        """One plane of (h, w, c) RGB or gray, as deep as the picture."""
        feed, (low, high) = {self.runner.input: self._feed(tiling.window, left, top)}, self.ends
        dtype = self.picture.raster.planes[0].dtype
        gain = np.iinfo(dtype).max / (high - low)
        if dtype == np.uint8 and self.runner.net.device.id != "cpu":
            wanted = self._summed(AsPixels(self.blob, gain, -low * gain, self.is_bgr))
            return [self.runner.run(feed, [wanted])[wanted]]
        output = PlusInput(self.blob, self.runner.input, self.residual_scale) if self.residual_scale else self.blob
        values = self.runner.run(feed, [output])[output]
        planes = finite({self.blob: values})[self.blob][:: -1 if self.is_bgr else 1]
        return [np.dstack([whole_levels((plane - low) * gain, dtype) for plane in planes])]

    def as_planes(self, tiling: Tiling, left: int, top: int) -> list[Array]:
        """Y, Cb and Cr, with the picture's own matrix: 4:2:0, unless a tile would part the two pixels of a pair."""
        raster, (low, high) = self.picture.raster, self.ends
        gain, rows = 255 / (high - low), inverse(raster.matrix)
        most = 2 * round(rows[1][3]) - 1  # The chroma of gray lies in the middle of the range.
        chroma = (2, 2) if tiling.is_even else (1, 1)
        mixes = [(*row[:3][:: -1 if self.is_bgr else 1], row[3]) for row in rows]
        wanted = [
            self._summed(AsPlane(self.blob, gain, -low * gain, mix, steps, most))
            for mix, steps in zip(mixes, ((1, 1), chroma, chroma), strict=True)
        ]
        made = self.runner.run({self.runner.input: self._feed(tiling.window, left, top)}, wanted)
        return [made[plane].view(raster.planes[0].dtype) for plane in wanted]

    def _summed(self, step: Step) -> Step:
        return PlusInput(self.blob, self.runner.input, self.residual_scale, step) if self.residual_scale else step

    def _feed(self, window: Size, left: int, top: int) -> Sampled | Pixels:
        """A part of the picture, whose edges repeat for ever."""
        if isinstance(self.picture.stored, Planar):
            part, (x, y) = _part(self.picture.raster, window, left, top)
            framing = Framing(Picture(planar(part)), window, Size(*part.size), (x - left, y - top))
            if sampled := self.runner.sampled(framing):
                return sampled
        inside = self.picture.colour[max(top, 0) : top + window.height, max(left, 0) : left + window.width]
        above, before = max(-top, 0), max(-left, 0)
        below, after = window.height - above - inside.shape[0], window.width - before - inside.shape[1]
        if above or before or below or after:
            inside = np.pad(inside, [(above, below), (before, after), (0, 0)], "edge")
        return self.runner.feed(inside)


def _part(raster: Raster, window: Size, left: int, top: int) -> tuple[Raster, tuple[int, int]]:
    """Whole pairs of pixels that cover what the window sees of the raster, and their corner."""
    x, y = max(left, 0) // 2 * 2, max(top, 0) // 2 * 2
    right, bottom = (end + end % 2 for end in (left + window.width, top + window.height))
    planes = []
    for plane in raster.planes:
        across, down = raster.steps(plane)
        planes.append(plane[y // down : bottom // down, x // across : right // across])
    return Raster(tuple(planes), raster.matrix), (x, y)
