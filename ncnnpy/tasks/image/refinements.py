"""What `--edge wrap`, `--tta` and `--alpha model` do around a run of the model. All arrays are (h, w, c)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.resizing import resized
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.image.geometry import Geometry
from ncnnpy.tasks.image.tiling import overlap

Render = Callable[[Array], Array]
"""From pixels to those that the model makes of them."""
Resize = Callable[[Array, Size, Image.Resampling], Array]

WIDEST_FILTER = 3
"""How many pixels Lanczos reads to each side."""


def wrapped(render: Render, geometry: Geometry) -> Render:
    """The model sees the opposite side of the picture beyond each edge, as far as it would see into the next tile."""
    margin = overlap(geometry) + geometry.border
    margin += -margin % geometry.multiple

    def run(pixels: Array) -> Array:
        made = render(np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], "wrap"))
        first, height, width = (round(n * geometry.scale) for n in (margin, *pixels.shape[:2]))
        return made[first : first + height, first : first + width]

    return run


def resized_around(pixels: Array, size: Size, method: Image.Resampling) -> Array:
    """As `resized`, with a filter that reads the opposite side beyond each edge."""
    for length in size:  # Across first, as Pillow does.
        pixels = pixels.swapaxes(0, 1)
        own = len(pixels)
        if own != length:
            # The margin must be a whole number of pixels both before and after.
            step = own // math.gcd(own, length)
            margin = math.ceil(WIDEST_FILTER * max(1, own / length) / step) * step
            cut = margin * length // own
            padded = np.pad(pixels, [(margin, margin), (0, 0), (0, 0)], "wrap")
            pixels = resized(padded, Size(pixels.shape[1], length + 2 * cut), method)[cut:-cut]
    return np.ascontiguousarray(pixels)


def averaged(render: Render) -> Render:
    """The mean over the eight ways to turn and mirror a picture."""

    def run(pixels: Array) -> Array:
        total = None
        for axes, down, across in itertools.product([(0, 1, 2), (1, 0, 2)], (1, -1), (1, -1)):
            turned = np.ascontiguousarray(pixels[::down, ::across].transpose(axes))
            made = render(turned).transpose(axes)[::down, ::across]
            if total is None:
                total = np.full(made.shape, 4, f"u{2 * made.itemsize}")  # Half of 8, so that the mean is rounded.
            total += made
        assert total is not None
        return np.asarray(total // 8, pixels.dtype)

    return run


def rendered_alpha(render: Render, alpha: Array, size: Size, resize: Resize) -> Array:
    """The model draws the edges. Where all is clear or all is opaque it stays so, which a model misses by a level."""
    plain = resize(alpha, size, Image.Resampling.BILINEAR)
    is_certain = (plain == 0) | (plain == np.iinfo(alpha.dtype).max)
    if alpha.min() == alpha.max():
        return plain
    return np.where(is_certain, plain, resize(with_channels(render(alpha), 1), size, Image.Resampling.LANCZOS))
