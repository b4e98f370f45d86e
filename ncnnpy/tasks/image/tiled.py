"""A picture of any size through an upscaler, a denoiser or a style."""

from __future__ import annotations

import dataclasses

from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture, Planar
from ncnnpy.pictures.planes import planar
from ncnnpy.pictures.resizing import resized
from ncnnpy.raster import Raster
from ncnnpy.settings.scope import is_in_use
from ncnnpy.settings.settings import Alpha, Edge, Fit, Size
from ncnnpy.tasks.image import refinements
from ncnnpy.tasks.image.geometry import Geometry
from ncnnpy.tasks.image.output import PictureOutput
from ncnnpy.tasks.image.rendering import at_size, deepened, result_size
from ncnnpy.tasks.image.tile_runner import TileRunner
from ncnnpy.tasks.image.tiler import Tiler


class TiledPainter:
    def __init__(self, output: PictureOutput, geometry: Geometry) -> None:
        self._output, self._geometry, self._runner = output, geometry, output.runner
        self._tiler = Tiler(output.runner, geometry)

    def paint(self, picture: Picture) -> Picture:
        given, scale = self._runner.settings.given, float(self._geometry.scale)
        picture = deepened(self._fitted(picture, given.size) if given.size else picture, given)
        wanted, made = result_size(picture.size, given.scale or scale), result_size(picture.size, scale)
        if any(is_in_use(given, name) for name in ("edge", "alpha", "tta")):
            return self._refined(picture, wanted)
        tiles = self._tiles(picture)
        # A video's frame comes back in its own colours, unless the host has work left to do on it.
        is_final = self._output.channels == 3 and wanted == made and self._runner.net.device.id != "cpu"
        if isinstance(picture.stored, Planar) and is_final:
            return Picture(planar(Raster(tuple(self._tiler(picture.size, tiles.as_planes)), picture.raster.matrix)))
        return at_size(dataclasses.replace(picture, stored=self._tiler(picture.size, tiles.as_pixels)[0]), wanted)

    def render(self, colour: Array) -> Array:
        """One plain run of the model."""
        picture = Picture(colour)
        return self._tiler(picture.size, self._tiles(picture).as_pixels)[0]

    def _tiles(self, picture: Picture) -> TileRunner:
        output, residual_scale = (
            self._output,
            int(self._geometry.scale) if self._runner.settings.given.residual else None,
        )
        return TileRunner(self._runner, output.blob, output.range.ends, output.is_bgr, picture, residual_scale)

    def _refined(self, picture: Picture, size: Size) -> Picture:
        given = self._runner.settings.given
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

    def _fitted(self, picture: Picture, size: Size) -> Picture:
        fit = self._runner.settings.settle("fit", Fit.STRETCH)
        alpha = None if picture.alpha is None else Framing.of(Picture(picture.alpha), size, fit).pixels()
        return dataclasses.replace(picture, stored=Framing.of(picture, size, fit).pixels(), alpha=alpha)
