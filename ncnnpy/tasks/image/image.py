"""Pictures from pictures: upscaling, denoising and style transfer in tiles, and mattes and depth maps in one piece."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing, fitted
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.runtime.feeds import AsPixels
from ncnnpy.settings.settings import Fit, Pixel, Range, Size, TaskName
from ncnnpy.tasks.image.geometry import Geometry, read_geometry
from ncnnpy.tasks.image.tiler import Tiler
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.shape_probe import GROWTH
from ncnnpy.tasks.task import Task, finite

MAX_PIXELS = 1 << 31
CHART_SIDE = 48


@dataclass(frozen=True, eq=False)
class Rendering(Result):
    """A picture that a model made. One that could be tiled has no `outputs`: its values never reach the host."""

    _blob: str = dataclasses.field(repr=False)

    @property
    def array(self) -> Array:
        """(h, w) gray, or (h, w, channels) with any alpha last; uint16 if the input was, else uint8."""
        return self._drawn().to_array()

    def _drawn(self) -> Picture:
        assert self._picture is not None
        return self._picture

    def _json(self) -> dict[str, Any]:
        height, width, channels = self._drawn().colour.shape
        return {"width": width, "height": height, "outputs": {self._blob: [channels, height, width]}}

    def _rows(self) -> list[tuple[str, ...]]:
        return [(f"a picture of {self._drawn().size}",)]


class Paint(Task):
    name = TaskName.IMAGE
    needs = "an output with one channel or three"

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        if layout.size is None:
            return False
        width, height = layout.size
        return all(
            (shape == (height, width) or (len(shape) == 3 and shape[0] in (1, 3)))
            and height <= 4 * shape[-2]
            and 0.8 < shape[-1] * height / (shape[-2] * width) < 1.25
            for shape in layout.shapes.values()
        )

    def run(self, picture: Picture) -> Result:
        if self._geometry is None:
            return super().run(picture)
        if size := self.settings.given.size:
            picture = self._fitted(picture, size)
        wanted = self._result_size(picture, self.settings.given.scale or float(self._geometry.scale))
        self._result_size(picture, float(self._geometry.scale))
        return self._finished(self._tiler(picture.colour, self._run_tile), picture, wanted, {})

    def size(self, picture: Picture) -> Size:
        """A graph that resizes any input to one output size was made for that size."""
        probe = self.runner.probe
        if not (self.settings.settled.size or self.runner.graph_size) and (side := probe.free_side):
            small, large = (self.runner.layout(Size(n, n)).shapes[self._blob] for n in (side, side + GROWTH))
            if small == large:
                self.settings.settle("size", Size(small[-1], small[-2]), "from the graph")
        return super().size(picture)

    def decode(self, outputs: Outputs, framing: Framing | None) -> Result:
        """The output of one run at the model's size, brought back to the picture's."""
        framing, values = self.seen(framing), self.first(outputs)
        planes = values.reshape(-1, *values.shape[-2:])
        ends = self.settings.settle("range", _map_range(planes) if len(planes) == 1 else self._usual_range(planes))
        low, high = (float(planes.min()), float(planes.max())) if ends is Range.OWN else ends
        picture, dtype = framing.picture, framing.picture.colour.dtype
        shares = (planes[:: -1 if self._is_bgr else 1] - low) / (high - low or 1)
        colour = np.dstack([whole_levels(framing.back(plane) * np.iinfo(dtype).max, dtype) for plane in shares])
        # A matte or a depth map has no colours, so neither a profile nor transparency applies to it.
        source = picture if len(planes) == 3 else Picture(picture.colour)
        return self._finished(colour, source, self._result_size(picture, self.settings.given.scale or 1), outputs)

    @cached_property
    def _blob(self) -> str:
        blob, *others = self.runner.outputs
        return self.settings.settle("blob", blob, f"the first of {1 + len(others)} outputs") if others else blob

    @cached_property
    def _geometry(self) -> Geometry | None:
        """None for a model that has to see the whole picture at once."""
        runner, given = self.runner, self.settings.given
        layout = runner.layout()
        shape = layout.shapes[self._blob]
        if len(shape) not in (2, 3) or (channels := math.prod(shape[:-2])) not in (1, 3):
            raise self.unreadable(layout)
        is_map = channels < runner.pixel(runner.input).channels
        if is_map or len(shape) == 2 or given.range is Range.OWN or any(x.on_host for x in runner.net.layers):
            return None
        geometry = read_geometry(runner.probe, self._blob)
        keeps_one_size = geometry and geometry.fixed and geometry.scale == 1
        return None if keeps_one_size and not given.tile else geometry

    @cached_property
    def _tiler(self) -> Tiler:
        assert self._geometry is not None
        return Tiler(self.runner, self._geometry)

    @property
    def _is_bgr(self) -> bool:
        return self.settings.settled.pixel is Pixel.BGR

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The values of black and white. They are judged on a test chart, so that all pictures get the same."""
        if isinstance(given := self.settings.given.range, tuple):
            return given
        geometry = self._geometry
        assert geometry is not None
        side = geometry.side_for(CHART_SIDE + 2 * geometry.border)
        size = geometry.fixed or self.runner.probe.nearest(Size(side, side))
        values = self.runner.run({self.runner.input: self.runner.feed(_chart(size))}, [self._blob])
        self.runner.forget_plans()
        return self.settings.settle("range", self._usual_range(finite(values)[self._blob]), "from the output's values")

    def _usual_range(self, values: Array) -> tuple[float, float]:
        if self.runner.endings[self._blob] == {"TanH"}:
            return -1.0, 1.0
        low, high = np.percentile(values, [10, 90])
        if high > 16:
            return 0.0, 255.0
        return (-1.0, 1.0) if low < -0.3 else (0.0, 1.0)

    def _run_tile(self, pixels: Array) -> Array:
        (low, high), white = self._range, 255 if pixels.dtype == np.uint8 else 65535
        gain = white / (high - low)
        feed = {self.runner.input: self.runner.feed(pixels)}
        if pixels.dtype == np.uint8 and self.runner.net.device.id != "cpu":
            wanted = AsPixels(self._blob, gain, -low * gain, self._is_bgr)
            return self.runner.run(feed, [wanted])[wanted]
        planes = finite(self.runner.run(feed, [self._blob]))[self._blob][:: -1 if self._is_bgr else 1]
        return np.dstack([whole_levels((plane - low) * gain, pixels.dtype) for plane in planes])

    def _fitted(self, picture: Picture, size: Size) -> Picture:
        fit = self.settings.settle("fit", Fit.STRETCH)
        alpha = None if picture.alpha is None else fitted(Picture(picture.alpha), size, fit)[0]
        return Picture(fitted(picture, size, fit)[0], alpha, picture.icc)

    def _result_size(self, picture: Picture, scale: float) -> Size:
        size = Size(*(max(1, round(side * scale)) for side in picture.size))
        if math.prod(size) > MAX_PIXELS:
            raise InputError(f"a result of {size} is too large: the limit is {MAX_PIXELS:,} pixels")
        return size

    def _finished(self, colour: Array, source: Picture, size: Size, outputs: Outputs) -> Rendering:
        alpha = None if source.alpha is None else resized(source.alpha, size, Image.Resampling.BICUBIC)
        made = dataclasses.replace(source, colour=resized(colour, size, Image.Resampling.LANCZOS), alpha=alpha)
        return Rendering(self.name.value, outputs, made, self._blob)


def _map_range(values: Array) -> tuple[float, float] | Range:
    """A matte lies between 0 and 1. Depth has no fixed range."""
    return (0.0, 1.0) if values.min() > -0.25 and values.max() < 1.25 else Range.OWN


def _chart(size: Size) -> Array:
    """Smooth waves of colour that reach black and white."""
    rows, columns = np.indices(size[::-1])[..., None]
    waves = np.sin(columns / 5 + np.arange(3)) * np.cos(rows / 7)
    return whole_levels(127.5 + 200 * waves, np.dtype(np.uint8))
