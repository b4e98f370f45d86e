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
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture, Planar, with_dtype
from ncnnpy.pictures.planes import planar
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.raster import Raster
from ncnnpy.settings.recipes import RGB_SIGNED, has_recipe
from ncnnpy.settings.scope import FOR_MAPS, FOR_TILES, is_in_use, refuse_unused
from ncnnpy.settings.settings import Alpha, Colormap, Edge, Fit, Pixel, Range, Settings, Size, TaskName
from ncnnpy.tasks.image import maps, refinements
from ncnnpy.tasks.image.geometry import Geometry, read_geometry
from ncnnpy.tasks.image.output_range import CHART_SIDE, OutputRange, is_matte
from ncnnpy.tasks.image.tile_runner import TileRunner
from ncnnpy.tasks.image.tiler import Tiler
from ncnnpy.tasks.image.washout import EMPTY_MAP, is_flat, washout
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.result import Result, picture_of
from ncnnpy.tasks.shape_probe import GROWTH
from ncnnpy.tasks.task import PASS, Call, Family, Task

MAX_PIXELS = 1 << 31
_BOUNDED = maps.PROBABILITIES | {"Clip", "HardSigmoid", "ReLU"}
"""Last layers that give no logits."""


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
    needs = "an output with one channel or three, or a matte's two"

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
        from ncnnpy.tasks.image import families

        given, endings = self.settings.given, self.runner.endings[self._blob]
        if self._is_map:
            size = None if self._built_size else families.MAP_SIZE
            if self._planes == 2 and has_recipe(given):
                return Family("a matte", [Settings(size=size)])
            return families.maps(given, size, self._planes == 1 and not endings <= _BOUNDED)
        if self._geometry and self._geometry.scale > 1:
            return families.upscalers(given, self._geometry.scale.denominator == 1)
        return families.painters(given, endings)

    def score(self) -> float | None:
        from ncnnpy.tasks.image import families

        if self._is_map:
            return self._map_score()
        is_upscaler = self._geometry is not None and self._geometry.scale > 1
        side = families.UPSCALER_SIDE if is_upscaler else families.STYLE_SIDE
        shown = families.sample_picture((self._geometry and self._geometry.fixed) or Size(side, side))
        made = self.render(shown)
        score = families.fidelity(shown, made)
        if is_upscaler or score >= PASS or not families.keeps_the_scene(shown, made):
            return score
        if self.runner.endings[self._blob] == {"TanH"} and self.settings.given.norm == RGB_SIGNED.norm:
            return families.STYLE
        # No test says what a style should look like, so it is confirmed only if no other range gives a fair picture.
        given = self.settings.given
        rivals = [x for x in families.MIRRORED if x.norm != given.norm]
        painters = (Paint(self.runner.anew(dataclasses.replace(x, pixel=given.pixel).over(given))) for x in rivals)
        return score if any(families.keeps_the_scene(shown, x.render(shown)) for x in painters) else families.STYLE

    def _map_score(self) -> float:
        from ncnnpy.tasks.image import families
        from ncnnpy.tasks.trial import samples

        framing = self.framing(Picture(resized(samples.portrait().colour, Size(512, 512))))
        values = self._values(self.runner.run({self.runner.input: self.runner.shown(framing)}))
        if self.settings.given.range:
            values = self._range.shares(values)
        is_depth = self._range.is_own if self.settings.given.range else not is_matte(values)
        return (families.depth_score if is_depth else families.matte_score)(framing.back(values[0]))

    def blank(self, picture: Picture) -> Picture:
        self._check_settings()
        geometry, given = self._geometry, self.settings.given
        own = (given.size if geometry else None) or picture.size
        size = self._result_size(own, given.scale or (float(geometry.scale) if geometry else 1))
        source, black = self._carried(picture), np.zeros((), self._dtype(picture))
        channels = 3 if given.cutout or given.colormap not in (None, Colormap.GRAY) else self._channels
        least = black if given.cutout else None if source.alpha is None else with_dtype(source.alpha, black.dtype).min()
        alpha = None if least is None else np.broadcast_to(least, (*size[::-1], 1))
        return dataclasses.replace(source, stored=np.broadcast_to(black, (*size[::-1], channels)), alpha=alpha)

    def run(self, pictures: Sequence[Picture], call: Call) -> list[Result]:
        self._check_settings()
        results = super().run(pictures, call) if self._geometry is None else list(map(self._tiled, pictures))
        for picture, result in zip(pictures, results, strict=True):
            if not self._is_map and (doubt := washout(picture.raster, picture_of(result).raster)):
                result.doubts.append(doubt)
                self.settings.remark(f"warning: {doubt}")
        return results

    def _check_settings(self) -> None:
        """Refuse what would have no effect on this model."""
        given, geometry = self.settings.given, self._geometry
        if geometry is None:
            refuse_unused(given, FOR_TILES, "an upscaler, a denoiser or a style that takes pictures of any size")
        elif geometry.scale.denominator > 1:
            refuse_unused(given, ["residual"], "a model whose scale is a whole number")
        if not self._is_map:
            refuse_unused(given, FOR_MAPS, "a matte or a depth map, and this model makes a picture")
        elif given.cutout:
            refuse_unused(given, ["colormap"], "a map to colour, and --cutout gives the picture")
            if not given.range and self._range.is_own:
                raise InputError("--cutout needs a matte, and this model's values are not within 0,1: give --range")

    def _tiled(self, picture: Picture) -> Result:
        assert self._geometry is not None
        given = self.settings.given
        if given.size:
            picture = self._fitted(picture, given.size)
        picture = self._deepened(picture)
        wanted = self._result_size(picture.size, given.scale or float(self._geometry.scale))
        made = self._result_size(picture.size, float(self._geometry.scale))
        if any(is_in_use(given, name) for name in ("edge", "alpha", "tta")):
            return self._rendering(self._refined(picture, wanted), {})
        tiles = self._tiles(picture)
        # A video's frame comes back in its own colours, unless the host has work left to do on it.
        is_final = self._channels == 3 and wanted == made and self.runner.net.device.id != "cpu"
        if isinstance(picture.stored, Planar) and is_final:
            raster = Raster(tuple(self._tiler(picture.size, tiles.as_planes)), picture.raster.matrix)
            return Rendering(self.name.value, {}, Picture(planar(raster)), self._blob)
        colour = self._tiler(picture.size, tiles.as_pixels)[0]
        return self._rendering(_at_size(dataclasses.replace(picture, stored=colour), wanted), {})

    def _tiles(self, picture: Picture) -> TileRunner:
        assert self._geometry is not None
        residual_scale = int(self._geometry.scale) if self.settings.given.residual else None
        return TileRunner(self.runner, self._blob, self._range.ends, self._is_bgr, picture, residual_scale)

    def render(self, colour: Array) -> Array:
        """One plain run of the model."""
        picture = Picture(colour)
        if self._geometry is None:
            return picture_of(super().run([picture], Call())[0]).colour
        return self._tiler(picture.size, self._tiles(picture).as_pixels)[0]

    def _refined(self, picture: Picture, size: Size) -> Picture:
        assert self._geometry is not None
        given = self.settings.given
        render: refinements.Render = refinements.averaged(self.render) if given.tta else self.render
        resize: refinements.Resize = resized
        if given.edge is Edge.WRAP:
            render, resize = refinements.wrapped(render, self._geometry), refinements.resized_around
        colour = resize(render(picture.colour), size, Image.Resampling.LANCZOS)
        if (alpha := picture.alpha) is not None and given.alpha is Alpha.MODEL:
            alpha = refinements.rendered_alpha(render, alpha, size, resize)
        elif alpha is not None:
            alpha = resize(alpha, size, Image.Resampling.BICUBIC)
        return dataclasses.replace(picture, stored=colour, alpha=alpha)

    def size(self, picture: Picture) -> Size:
        if not self.settings.settled.size and self._built_size:
            self.settings.conclude("size", self._built_size)
        return super().size(picture)

    @cached_property
    def _built_size(self) -> Size | None:
        """The graph's own size. One that resizes any input to one output size was made for that size."""
        if self.runner.graph_size or not (side := self.runner.probe.free_side):
            return self.runner.graph_size
        small, large = (self.runner.layout(Size(n, n)).shapes[self._blob] for n in (side, side + GROWTH))
        return Size(small[-1], small[-2]) if small == large else None

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Result:
        """The output of one run at the model's size, brought back to the picture's."""
        framing, given = self.seen(framing), self.settings.given
        small = self._range.shares(self._values(outputs))[:: -1 if self._is_bgr else 1]
        if self._is_map and is_flat(small.clip(0, 1)):
            self.settings.remark(f"warning: {EMPTY_MAP}")
        shares = [framing.back(plane) for plane in small]
        source, dtype = self._deepened(self._carried(framing.picture)), self._dtype(framing.picture)
        if given.cutout:
            made = maps.cut_out(source, shares[0])
        elif given.colormap and given.colormap is not Colormap.GRAY:
            made = dataclasses.replace(source, stored=maps.coloured(shares[0], given.colormap, dtype))
        else:
            levels = [whole_levels(plane * np.iinfo(dtype).max, dtype) for plane in shares]
            made = dataclasses.replace(source, stored=np.dstack(levels))
        return self._rendering(_at_size(made, self._result_size(made.size, given.scale or 1)), outputs)

    def _values(self, outputs: Outputs) -> Array:
        """(1 or 3, h, w)."""
        values = self.first(outputs)
        planes = values.reshape(-1, *values.shape[-2:])
        return maps.foreground(planes, self.runner.endings[self._blob]) if len(planes) == 2 else planes

    def _carried(self, picture: Picture) -> Picture:
        """What of the input goes into the result. A matte or a depth map has no colours, so no profile or alpha."""
        is_bare = self._is_map and not self.settings.given.cutout
        return dataclasses.replace(picture, alpha=None, icc=None) if is_bare else picture

    def _dtype(self, picture: Picture) -> np.dtype[np.unsignedinteger]:
        bits = self.settings.given.bits
        return np.dtype(f"uint{bits}") if bits else picture.raster.planes[0].dtype

    def _deepened(self, picture: Picture) -> Picture:
        """With the bits that the result will have."""
        if (dtype := self._dtype(picture)) == picture.raster.planes[0].dtype:
            return picture
        alpha = None if picture.alpha is None else with_dtype(picture.alpha, dtype)
        return dataclasses.replace(picture, stored=with_dtype(picture.colour, dtype), alpha=alpha)

    @cached_property
    def _blob(self) -> str:
        blob, *others = self.runner.outputs
        return self.settings.settle("blob", blob, f"the first of {1 + len(others)} outputs") if others else blob

    @cached_property
    def _planes(self) -> int:
        """Of the output."""
        layout = self.runner.layout()
        shape = layout.shapes[self._blob]
        if len(shape) not in (2, 3) or (planes := math.prod(shape[:-2])) > 3:
            raise self.unreadable(layout)
        return planes

    @property
    def _channels(self) -> int:
        return 3 if self._planes == 3 else 1

    @property
    def _is_map(self) -> bool:
        return self._geometry is None and self._channels == 1

    @cached_property
    def _geometry(self) -> Geometry | None:
        """None for a model that has to see the whole picture at once."""
        runner, given = self.runner, self.settings.given
        shape = runner.layout().shapes[self._blob]
        is_map = self._planes == 2 or self._channels < runner.pixel(runner.input).channels
        if is_map or len(shape) == 2 or isinstance(given.range, Range) or any(x.on_host for x in runner.net.layers):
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
        return OutputRange(runner, self._blob, size, self._is_map)

    def _fitted(self, picture: Picture, size: Size) -> Picture:
        fit = self.settings.settle("fit", Fit.STRETCH)
        alpha = None if picture.alpha is None else Framing.of(Picture(picture.alpha), size, fit).pixels()
        return dataclasses.replace(picture, stored=Framing.of(picture, size, fit).pixels(), alpha=alpha)

    def _result_size(self, own: Size, scale: float) -> Size:
        size = Size(*(max(1, round(side * scale)) for side in own))
        if math.prod(size) > MAX_PIXELS:
            raise InputError(f"a result of {size} is too large: the limit is {MAX_PIXELS:,} pixels")
        return size

    def _rendering(self, made: Picture, outputs: Outputs) -> Rendering:
        return Rendering(self.name.value, outputs, made, self._blob, self.runner.arrays_are_bgr)


def _at_size(picture: Picture, size: Size) -> Picture:
    assert not isinstance(picture.stored, Planar)
    alpha = None if picture.alpha is None else resized(picture.alpha, size, Image.Resampling.BICUBIC)
    return dataclasses.replace(picture, stored=resized(picture.stored, size, Image.Resampling.LANCZOS), alpha=alpha)
