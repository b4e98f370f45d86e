"""Pictures from pictures: upscaling, denoising and style transfer in tiles, and mattes and depth maps in one piece."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.picture import Picture, Planar
from ncnnpy.pictures.planes import planar
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.raster import Raster
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Fit, Pixel, Range, Size, TaskName
from ncnnpy.tasks.image.geometry import Geometry, read_geometry
from ncnnpy.tasks.image.output_range import CHART_SIDE, OutputRange
from ncnnpy.tasks.image.tile_runner import TileRunner
from ncnnpy.tasks.image.tiler import Tiler
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result, picture_of
from ncnnpy.tasks.shape_probe import GROWTH
from ncnnpy.tasks.task import PASS, Call, Family, Task

MAX_PIXELS = 1 << 31


@dataclass(frozen=True, eq=False)
class Rendering(Result):
    """A picture that a model made. One that could be tiled has no `outputs`: its values never reach the host."""

    _blob: str = dataclasses.field(repr=False)
    _bgr: bool = dataclasses.field(default=False, repr=False)

    @property
    def array(self) -> Array:
        """(h, w) gray, or (h, w, channels) with any alpha last; uint16 if the input was, else uint8.

        The colours are RGB, or BGR if the predictor was told that arrays are.
        """
        picture = self._drawn()
        return np.ascontiguousarray(picture.swapped().to_array()) if self._bgr else picture.to_array()

    def _drawn(self) -> Picture:
        assert self._picture is not None
        return self._picture

    def _json(self) -> dict[str, Any]:
        (width, height), channels = self._drawn().size, sum(plane.shape[2] for plane in self._drawn().raster.planes)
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

    def family(self) -> Family:
        return Family("a model that makes pictures", recipes.likeliest(recipes.RGB_UNIT, recipes.RGB_SIGNED), PASS)

    def score(self) -> float | None:
        """An upscaler or a denoiser gives back nearly what it got."""
        from ncnnpy.tasks.trial import samples

        small = resized(samples.espresso().colour, Size(CHART_SIDE, CHART_SIDE))
        [result] = self.run([Picture(small)], Call())
        made = resized(picture_of(result).colour, Size(CHART_SIDE, CHART_SIDE))
        return max(0.0, 1 - float(np.abs(made - with_channels(small, made.shape[2]).astype(np.float32)).mean()) / 20)

    def blank(self, picture: Picture) -> Picture:
        geometry, given = self._geometry, self.settings.given
        own = (given.size if geometry else None) or picture.size
        size = self._result_size(own, given.scale or (float(geometry.scale) if geometry else 1))
        source = self._carried(picture)
        colour = np.broadcast_to(np.zeros((), picture.raster.planes[0].dtype), (*size[::-1], self._channels))
        alpha = None if source.alpha is None else np.broadcast_to(source.alpha.min(), (*size[::-1], 1))
        return dataclasses.replace(source, stored=colour, alpha=alpha)

    def run(self, pictures: Sequence[Picture], call: Call) -> list[Result]:
        return super().run(pictures, call) if self._geometry is None else list(map(self._tiled, pictures))

    def _tiled(self, picture: Picture) -> Result:
        assert self._geometry is not None
        if size := self.settings.given.size:
            picture = self._fitted(picture, size)
        wanted = self._result_size(picture.size, self.settings.given.scale or float(self._geometry.scale))
        made = self._result_size(picture.size, float(self._geometry.scale))
        tiles = TileRunner(self.runner, self._blob, self._range.ends, self._is_bgr, picture)
        # A video's frame comes back in its own colours, unless the host has work left to do on it.
        is_final = self._channels == 3 and wanted == made and self.runner.net.device.id != "cpu"
        if isinstance(picture.stored, Planar) and is_final:
            raster = Raster(tuple(self._tiler(picture.size, tiles.as_planes)), picture.raster.matrix)
            return Rendering(self.name.value, {}, Picture(planar(raster)), self._blob)
        return self._finished(self._tiler(picture.size, tiles.as_pixels)[0], picture, wanted, {})

    def size(self, picture: Picture) -> Size:
        """A graph that resizes any input to one output size was made for that size."""
        probe = self.runner.probe
        if not (self.settings.settled.size or self.runner.graph_size) and (side := probe.free_side):
            small, large = (self.runner.layout(Size(n, n)).shapes[self._blob] for n in (side, side + GROWTH))
            if small == large:
                self.settings.conclude("size", Size(small[-1], small[-2]))
        return super().size(picture)

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Result:
        """The output of one run at the model's size, brought back to the picture's."""
        framing, values = self.seen(framing), self.first(outputs)
        planes = values.reshape(-1, *values.shape[-2:])
        low, high = self._range.ends_for(planes)
        picture, dtype = framing.picture, framing.picture.raster.planes[0].dtype
        shares = (planes[:: -1 if self._is_bgr else 1] - low) / (high - low or 1)
        colour = np.dstack([whole_levels(framing.back(plane) * np.iinfo(dtype).max, dtype) for plane in shares])
        size = self._result_size(picture.size, self.settings.given.scale or 1)
        return self._finished(colour, self._carried(picture), size, outputs)

    def _carried(self, picture: Picture) -> Picture:
        """What of the input goes into the result. A matte or a depth map has no colours, so no profile or alpha."""
        is_map = self._geometry is None and self._channels == 1
        return dataclasses.replace(picture, alpha=None, icc=None) if is_map else picture

    @cached_property
    def _blob(self) -> str:
        blob, *others = self.runner.outputs
        return self.settings.settle("blob", blob, f"the first of {1 + len(others)} outputs") if others else blob

    @cached_property
    def _channels(self) -> int:
        layout = self.runner.layout()
        shape = layout.shapes[self._blob]
        if len(shape) not in (2, 3) or (channels := math.prod(shape[:-2])) not in (1, 3):
            raise self.unreadable(layout)
        return channels

    @cached_property
    def _geometry(self) -> Geometry | None:
        """None for a model that has to see the whole picture at once."""
        runner, given = self.runner, self.settings.given
        shape = runner.layout().shapes[self._blob]
        is_map = self._channels < runner.pixel(runner.input).channels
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
    def _range(self) -> OutputRange:
        runner, geometry = self.runner, self._geometry
        if geometry is None:
            size = self.settings.settled.size or runner.graph_size or runner.probe.typical_size
        else:
            side = geometry.side_for(CHART_SIDE + 2 * geometry.border)
            size = geometry.fixed or runner.probe.nearest(Size(side, side))
        return OutputRange(runner, self._blob, size, is_map=geometry is None and self._channels == 1)

    def _fitted(self, picture: Picture, size: Size) -> Picture:
        fit = self.settings.settle("fit", Fit.STRETCH)
        alpha = None if picture.alpha is None else Framing.of(Picture(picture.alpha), size, fit).pixels()
        return dataclasses.replace(picture, stored=Framing.of(picture, size, fit).pixels(), alpha=alpha)

    def _result_size(self, own: Size, scale: float) -> Size:
        size = Size(*(max(1, round(side * scale)) for side in own))
        if math.prod(size) > MAX_PIXELS:
            raise InputError(f"a result of {size} is too large: the limit is {MAX_PIXELS:,} pixels")
        return size

    def _finished(self, colour: Array, source: Picture, size: Size, outputs: Outputs) -> Rendering:
        alpha = None if source.alpha is None else resized(source.alpha, size, Image.Resampling.BICUBIC)
        made = dataclasses.replace(source, stored=resized(colour, size, Image.Resampling.LANCZOS), alpha=alpha)
        return Rendering(self.name.value, outputs, made, self._blob, self.runner.arrays_are_bgr)
