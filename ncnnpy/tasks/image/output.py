"""What kind of picture a model gives, as far as its graph and its settings show."""

from __future__ import annotations

import math
from functools import cached_property

from ncnnpy.errors import InputError
from ncnnpy.settings.scope import FOR_MAPS, FOR_TILES, refuse_unused
from ncnnpy.settings.settings import Pixel, Range, Size
from ncnnpy.tasks.image.geometry import Geometry, read_geometry
from ncnnpy.tasks.image.output_range import CHART_SIDE, OutputRange
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.shape_probe import GROWTH

NEEDS = "an output with one channel or three, or a matte's two"


class PictureOutput:
    def __init__(self, runner: ModelRunner) -> None:
        self.runner, self.settings = runner, runner.settings

    @cached_property
    def blob(self) -> str:
        blob, *others = self.runner.outputs
        return self.settings.settle("blob", blob, f"the first of {1 + len(others)} outputs") if others else blob

    @cached_property
    def planes(self) -> int:
        layout = self.runner.layout()
        shape = layout.shapes[self.blob]
        if len(shape) not in (2, 3) or (planes := math.prod(shape[:-2])) > 3:
            raise InputError(f"image needs {NEEDS}, but the model gives {layout}")
        return planes

    @property
    def channels(self) -> int:
        return 3 if self.planes == 3 else 1

    @property
    def is_map(self) -> bool:
        """Whether it is a matte or a depth map."""
        return self.geometry is None and self.channels == 1

    @property
    def is_bgr(self) -> bool:
        return self.settings.settled.pixel is Pixel.BGR

    @cached_property
    def geometry(self) -> Geometry | None:
        """None for a model that has to see the whole picture at once."""
        runner, given = self.runner, self.settings.given
        shape = runner.layout().shapes[self.blob]
        is_map = self.planes == 2 or self.channels < runner.pixel(runner.input).channels
        if is_map or len(shape) == 2 or isinstance(given.range, Range) or any(x.on_host for x in runner.net.layers):
            return None
        geometry = read_geometry(runner.probe, self.blob)
        keeps_one_size = geometry and geometry.fixed and geometry.scale == 1
        return None if keeps_one_size and not given.tile else geometry

    @cached_property
    def built_size(self) -> Size | None:
        """The graph's own size. One that resizes any input to one output size was made for that size."""
        if self.runner.graph_size or not (side := self.runner.probe.free_side):
            return self.runner.graph_size
        small, large = (self.runner.layout(Size(n, n)).shapes[self.blob] for n in (side, side + GROWTH))
        return Size(small[-1], small[-2]) if small == large else None

    @cached_property
    def range(self) -> OutputRange:
        runner, geometry = self.runner, self.geometry
        if geometry is None:
            size = self.settings.settled.size or runner.graph_size or runner.probe.typical_size
        else:
            side = geometry.side_for(CHART_SIDE + 2 * geometry.border)
            size = geometry.fixed or runner.probe.nearest(Size(side, side))
        return OutputRange(runner, self.blob, size, self.is_map)

    def check_settings(self) -> None:
        """Refuse what would have no effect on this model."""
        given, geometry = self.settings.given, self.geometry
        if geometry is None:
            refuse_unused(given, FOR_TILES, "an upscaler, a denoiser or a style that takes pictures of any size")
        elif geometry.scale.denominator > 1:
            refuse_unused(given, ["residual"], "a model whose scale is a whole number")
        if not self.is_map:
            refuse_unused(given, FOR_MAPS, "a matte or a depth map, and this model makes a picture")
        elif given.cutout:
            refuse_unused(given, ["colormap"], "a map to colour, and --cutout gives the picture")
            if not given.range and self.range.is_own:
                raise InputError("--cutout needs a matte, and this model's values are not within 0,1: give --range")
