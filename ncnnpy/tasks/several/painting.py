"""The output of a model with several inputs, as a picture."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.scope import FOR_MAPS, FOR_TILES, refuse_unused
from ncnnpy.settings.settings import Pixel, Range, Size, TaskName, as_flag
from ncnnpy.tasks.image.output_range import shares_of
from ncnnpy.tasks.image.rendering import Rendering, at_size, from_shares, result_size
from ncnnpy.tasks.model_runner import ModelRunner, Outputs
from ncnnpy.tasks.task import finite

GUESSED_PIXELS = "Nothing confirms that the guessed pixels, mean and norm are the ones that this model takes."

_NEED_ONE_INPUT = ("tile",)


def painted(runner: ModelRunner, outputs: Outputs, framing: Framing) -> Rendering:
    """`framing` is that of the first picture. The result has its size, unless the model enlarges."""
    blob = _picture_blob(runner, outputs)
    values = finite({blob: outputs[blob]})[blob]
    planes = values.reshape(-1, *values.shape[-2:])
    given, source = runner.settings.given, framing.picture
    if len(planes) > 1:
        refuse_unused(given, FOR_MAPS, "a matte or a depth map, and this model makes a picture")
    shares = _shares(runner, blob, planes)[:: -1 if given.pixel is Pixel.BGR else 1]
    is_enlarged = planes.shape[2] > framing.size.width and source.size == framing.size and not given.cutout
    sized = [plane if is_enlarged else framing.back(plane) for plane in shares]
    made = from_shares(sized, source, given, is_map=len(planes) < source.colour.shape[2])
    return rendering(runner, blob, source.size, made, outputs)


def rendering(runner: ModelRunner, blob: str, own: Size, picture: Picture, outputs: Outputs) -> Rendering:
    """`own` is the size of the input, which `--scale` refers to."""
    settings = runner.settings
    for name in _NEED_ONE_INPUT:
        if value := getattr(settings.stated, name):
            settings.remark(f"{as_flag(name, value)} has no effect on a model with several inputs")
    refuse_unused(settings.given, FOR_TILES, "a model with one input")
    scale = settings.given.scale
    picture = at_size(picture, result_size(own, scale) if scale else picture.size)
    return Rendering(TaskName.IMAGE.value, outputs, picture, blob, runner.arrays_are_bgr, doubts=list(settings.doubts))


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
    """With 0 for black and 1 for white. No test chart can stand in for inputs whose meaning is unknown."""
    ends = runner.settings.given.range
    if ends is None:
        ends = _likely_ends(runner.endings[blob], planes)
        runner.settings.assume(f"{as_flag('range', ends)} (from the output's values)")
    return shares_of(planes, ends)


def _likely_ends(last_layers: frozenset[str], planes: Array) -> tuple[float, float] | Range:
    if last_layers == {"TanH"}:
        return -1.0, 1.0
    if len(planes) == 1:
        return (0.0, 1.0) if planes.min() > -0.25 and planes.max() < 1.25 else Range.OWN
    low, high = np.percentile(planes, [1, 99])
    if high > 16:
        return 0.0, 255.0
    return (-1.0, 1.0) if low < -0.3 else (0.0, 1.0)
