"""The output of a model with several inputs, as a picture."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture, eight_bits
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.settings.settings import Colormap, Pixel, Range, Size, TaskName, as_flag
from ncnnpy.tasks.image import maps
from ncnnpy.tasks.image.image import Rendering
from ncnnpy.tasks.model_runner import ModelRunner, Outputs
from ncnnpy.tasks.task import finite

GUESSED_PIXELS = "Nothing confirms that the guessed pixels, mean and norm are the ones that this model takes."

_NEED_ONE_INPUT = ("tile", "residual", "planes", "edge", "alpha", "tta")


def painted(runner: ModelRunner, outputs: Outputs, framing: Framing) -> Rendering:
    """`framing` is that of the first picture. The result has its size, unless the model enlarges."""
    blob = _picture_blob(runner, outputs)
    values = finite({blob: outputs[blob]})[blob]
    planes = values.reshape(-1, *values.shape[-2:])
    shares = _shares(runner, blob, planes)[:: -1 if runner.settings.given.pixel is Pixel.BGR else 1]
    source, given = at_depth(framing.picture, runner), runner.settings.given
    if given.cutout or source.size != framing.size or planes.shape[2] <= framing.size.width:
        shares = np.stack([framing.back(plane) for plane in shares])
    dtype = source.colour.dtype
    if len(shares) == 3:
        refuse_map_settings(runner)
    if given.cutout:
        return rendering(runner, blob, source.size, maps.cut_out(source, shares[0]), outputs)
    if len(shares) < source.colour.shape[2]:  # A matte or a depth map.
        source = dataclasses.replace(source, alpha=None, icc=None)
    if given.colormap and given.colormap is not Colormap.GRAY:
        colour = maps.coloured(shares[0], given.colormap, dtype)
    else:
        colour = whole_levels(np.dstack(list(shares)) * np.iinfo(dtype).max, dtype)
    return rendering(runner, blob, source.size, dataclasses.replace(source, stored=colour), outputs)


def refuse_map_settings(runner: ModelRunner) -> None:
    if runner.settings.given.cutout or runner.settings.given.colormap:
        raise InputError("--cutout and --colormap are for a matte or a depth map, but the model gives colours")


def at_depth(picture: Picture, runner: ModelRunner) -> Picture:
    """With the bits that the result is to have."""
    if runner.settings.given.bits in (None, 16 if picture.is_deep else 8):
        return picture
    convert = eight_bits if picture.is_deep else lambda pixels: pixels.astype(np.uint16) * 257
    alpha = None if picture.alpha is None else convert(picture.alpha)
    return dataclasses.replace(picture, stored=convert(picture.colour), alpha=alpha)


def rendering(runner: ModelRunner, blob: str, own: Size, picture: Picture, outputs: Outputs) -> Rendering:
    """`own` is the size of the input, which `--scale` refers to."""
    settings = runner.settings
    for name in _NEED_ONE_INPUT:
        if getattr(settings.stated, name):
            settings.remark(f"--{name} has no effect on a model with several inputs")
    scale = settings.given.scale
    picture = _resized(picture, Size(*(max(1, round(side * scale)) for side in own)) if scale else picture.size)
    return Rendering(TaskName.IMAGE.value, outputs, picture, blob, runner.arrays_are_bgr, doubts=list(settings.doubts))


def _resized(picture: Picture, size: Size) -> Picture:
    alpha = None if picture.alpha is None else resized(picture.alpha, size, Image.Resampling.BICUBIC)
    return dataclasses.replace(picture, stored=resized(picture.colour, size, Image.Resampling.LANCZOS), alpha=alpha)


def _picture_blob(runner: ModelRunner, outputs: Outputs) -> str:
    """The other outputs of such a model are often its state."""
    pictures = [str(blob) for blob, x in outputs.items() if x.ndim in (2, 3) and math.prod(x.shape[:-2]) in (1, 3)]
    if not pictures:
        layout = runner.layout_of(outputs)
        raise InputError(f"image needs an output with one channel or three, but the model gives {layout}")
    if len(pictures) > 1:
        runner.settings.assume(f"--blob {pictures[0]} (the first of the pictures {', '.join(pictures)})")
    return pictures[0]


def _shares(runner: ModelRunner, blob: str, planes: Array) -> Array:
    """With black as 0 and white as 1. No test chart can stand in for inputs whose meaning is unknown."""
    ends = runner.settings.given.range
    if ends is None:
        ends = _likely_ends(runner.endings[blob], planes)
        runner.settings.assume(f"{as_flag('range', ends)} (from the output's values)")
    if ends is Range.LOGITS:
        return maps.sigmoid(planes)
    low, high = (float(planes.min()), float(planes.max())) if ends is Range.OWN else ends
    return (planes - low) / (high - low or 1)


def _likely_ends(last_layers: frozenset[str], planes: Array) -> tuple[float, float] | Range:
    if last_layers == {"TanH"}:
        return -1.0, 1.0
    if len(planes) == 1:
        return (0.0, 1.0) if planes.min() > -0.25 and planes.max() < 1.25 else Range.OWN
    low, high = np.percentile(planes, [1, 99])
    if high > 16:
        return 0.0, 255.0
    return (-1.0, 1.0) if low < -0.3 else (0.0, 1.0)
