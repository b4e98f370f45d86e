"""The colours of planes that were made here, for the rare reader on the host that needs them as RGB."""

from __future__ import annotations

from functools import partial

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Planar
from ncnnpy.pictures.resizing import whole_levels
from ncnnpy.raster import Raster


def planar(raster: Raster) -> Planar:
    return Planar(raster, partial(_colour, raster))


def _colour(raster: Raster) -> Array:
    (width, height), dtype = raster.size, raster.planes[0].dtype
    whole = [plane.repeat(raster.steps(plane)[1], 0).repeat(raster.steps(plane)[0], 1) for plane in raster.planes]
    samples = np.concatenate([plane[:height, :width] for plane in whole], axis=2, dtype=np.float32)
    matrix = np.array(raster.matrix, np.float32) * (np.iinfo(dtype).max / 255)
    return whole_levels(samples @ matrix[:, :3].T + matrix[:, 3], dtype)
