"""Pictures from pictures: upscaling, denoising and style transfer in tiles, and mattes and depth maps in one piece."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture, eight_bits
from ncnnpy.settings.recipes import has_recipe
from ncnnpy.settings.settings import Size, TaskName
from ncnnpy.tasks.image import maps
from ncnnpy.tasks.image.output import NEEDS, PictureOutput
from ncnnpy.tasks.image.rendering import Rendering, at_size, from_shares, result_size
from ncnnpy.tasks.image.tiled import TiledPainter
from ncnnpy.tasks.image.washout import EMPTY_MAP, is_flat, washout
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Outputs
from ncnnpy.tasks.result import Result, picture_of
from ncnnpy.tasks.task import CallOptions, Family, Task


class Paint(Task):
    name = TaskName.IMAGE
    needs = NEEDS

    def __init__(self, runner: ModelRunner) -> None:
        super().__init__(runner)
        self._output = PictureOutput(runner)

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        if layout.size is None:
            return False
        (width, height), given = layout.size, layout.given
        # Two channels are two classes to segment for a user who has said how the model is used.
        is_open = given.cutout or not (has_recipe(given) or given.labels)
        return all(
            (shape == (height, width) or (len(shape) == 3 and (shape[0] in (1, 3) or (shape[0] == 2 and is_open))))
            and height <= 4 * shape[-2]
            and 0.8 < shape[-1] * height / (shape[-2] * width) < 1.25
            for shape in layout.shapes.values()
        )

    def family(self) -> Family:
        from ncnnpy.tasks.image.families import family_of

        return family_of(self._output)

    def score(self) -> float | None:
        from ncnnpy.tasks.image import judging

        if self._output.is_map:
            framing = self.framing(judging.portrait())
            values = self._values(self.runner.run({self.runner.input: self.runner.shown(framing)}))
            return judging.map_score(self._output, values, framing)
        return judging.picture_score(self._output, lambda runner: Paint(runner).render)

    def render(self, colour: Array) -> Array:
        """What one plain run of the model makes of (h, w, c) pixels."""
        if self._painter:
            return self._painter.render(colour)
        return eight_bits(picture_of(super().run([Picture(colour)], CallOptions())[0]).colour)

    def blank(self, picture: Picture) -> Picture:
        output, given = self._output, self.settings.given
        output.check_settings()
        own = (given.size if output.geometry else None) or picture.size
        width, height = result_size(own, given.scale or (float(output.geometry.scale) if output.geometry else 1))
        # One pixel goes the whole way. It is the most transparent, so that a format's loss of alpha is seen.
        alpha = None if picture.alpha is None else picture.alpha.min(keepdims=True)
        black = np.dstack([np.zeros_like(plane[:1, :1]) for plane in picture.raster.planes])
        dot = dataclasses.replace(picture, stored=black, alpha=alpha)
        made = from_shares([np.zeros((1, 1))] * output.channels, dot, given, output.is_map)
        alpha = None if made.alpha is None else np.broadcast_to(made.alpha, (height, width, 1))
        return dataclasses.replace(
            made, stored=np.broadcast_to(made.colour, (height, width, made.colour.shape[2])), alpha=alpha
        )

    def run(self, pictures: Sequence[Picture], call: CallOptions) -> list[Result]:
        self._output.check_settings()
        painter = self._painter
        results = [self._rendering(painter.paint(x), {}) for x in pictures] if painter else super().run(pictures, call)
        for picture, result in zip(pictures, results, strict=True):
            if not self._output.is_map and (doubt := washout(picture.raster, picture_of(result).raster)):
                result.doubts.append(doubt)
                self.settings.remark(f"warning: {doubt}")
        return results

    def size(self, picture: Picture) -> Size:
        if not self.settings.settled.size and self._output.built_size:
            self.settings.conclude("size", self._output.built_size)
        return super().size(picture)

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Result:
        """The output of one run at the model's size, brought back to the picture's."""
        framing, output, given = self.seen(framing), self._output, self.settings.given
        shares = output.range.shares(self._values(outputs))[:: -1 if output.is_bgr else 1]
        if output.is_map and is_flat(shares.clip(0, 1)):
            self.settings.remark(f"warning: {EMPTY_MAP}")
        made = from_shares([framing.back(plane) for plane in shares], framing.picture, given, output.is_map)
        return self._rendering(at_size(made, result_size(made.size, given.scale or 1)), outputs)

    def _values(self, outputs: Outputs) -> Array:
        """(1 or 3, h, w)."""
        values = self.first(outputs)
        planes = values.reshape(-1, *values.shape[-2:])
        return maps.foreground(planes, self.runner.endings[self._output.blob]) if len(planes) == 2 else planes

    @cached_property
    def _painter(self) -> TiledPainter | None:
        geometry = self._output.geometry
        return TiledPainter(self._output, geometry) if geometry else None

    def _rendering(self, made: Picture, outputs: Outputs) -> Result:
        return Rendering(self.name.value, outputs, made, self._output.blob, self.runner.arrays_are_bgr)
