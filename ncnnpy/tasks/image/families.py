"""The kinds of model that make pictures: the settings that each may take, and how its result is judged in a trial."""

from __future__ import annotations

import dataclasses

import numpy as np
from PIL import Image, ImageDraw

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.resizing import resized
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Range, Settings, Size
from ncnnpy.tasks.task import PASS, Family
from ncnnpy.tasks.trial import samples

UPSCALER_SIDE = 32
"""Of the test picture. The heaviest upscalers spend 18 million multiplications on each pixel."""
STYLE_SIDE = 96
MAP_SIZE = Size(384, 384)
"""For a matte or a depth map whose graph takes any size. They are trained at 256 to 512 pixels."""

MIRRORED = tuple(
    dataclasses.replace(recipe, range=ends)
    for recipe, ends in (
        (recipes.RGB_UNIT, (0.0, 1.0)),
        (recipes.RGB_LEVELS, (0.0, 255.0)),
        (recipes.RGB_SIGNED, (-1.0, 1.0)),
    )
)
"""Nearly every model gives its pixels in the range in which it takes them."""
_MAP_RECIPES = (
    recipes.RGB_UNIT,
    recipes.RGB_IMAGENET,
    recipes.RGB_SIGNED,
    dataclasses.replace(recipes.BGR_CAFFE, norm=(1 / 255,)),
    recipes.BGR_SIGNED,
    recipes.BGR_CAFFE,
    recipes.RGB_LEVELS,
)

LARGEST_ERROR = 8
"""In levels, on average, of a picture that is still the same picture."""
STYLE = 0.55
"""The score of a picture that is repainted, which a faithful one beats."""
_JUDGED = Size(64, 64)


def upscalers(given: Settings, may_be_residual: bool) -> Family:
    residual = [dataclasses.replace(recipes.RGB_UNIT, residual=True)] if may_be_residual else []
    if recipes.has_recipe(given):
        return Family("an upscaler", [recipes.RGB_UNIT, *residual], PASS)
    others = [*MIRRORED[1:], recipes.RGB_UNIT, recipes.RGB_SIGNED]
    return Family("an upscaler", [MIRRORED[0], *residual, *others], 0.65, recipes.RGB_UNIT)


def painters(given: Settings, endings: frozenset[str]) -> Family:
    """Those whose result is as large as their input."""
    name = "a denoiser or a style"
    if recipes.has_recipe(given):
        return Family(name, [recipes.RGB_UNIT])
    if given.range:
        return Family(name, [x for x in MIRRORED if x.range == given.range] or [recipes.RGB_UNIT])
    if endings == {"TanH"}:
        return Family(name, [MIRRORED[2], recipes.RGB_UNIT], PASS, recipes.RGB_UNIT)
    return Family(name, [*MIRRORED, recipes.RGB_UNIT], 0.85, recipes.RGB_UNIT)


def maps(given: Settings, size: Size | None, may_be_logits: bool) -> Family:
    """`size` is None where the graph settles it."""
    name = "a matte or a depth map"
    if recipes.has_recipe(given):
        return Family(name, [recipes.RGB_UNIT])
    plain = [dataclasses.replace(recipe, size=size) for recipe in _MAP_RECIPES]
    logits = [dataclasses.replace(x, range=Range.LOGITS) for x in plain[:3] if may_be_logits]
    return Family(name, [*plain, *logits], 0.95, recipes.RGB_UNIT)


def sample_picture(size: Size) -> Array:
    """The portrait has black and white, strong colours, and a face for the models that need one."""
    return resized(samples.portrait().colour, size)


def fidelity(shown: Array, made: Array) -> float:
    """An upscaler or a denoiser changes only the finest detail. It passes up to `LARGEST_ERROR`."""
    coarse = Size(*(max(side // 4, 1) for side in shown.shape[1::-1]))
    before, after = (resized(x, coarse).astype(np.float32) for x in (with_channels(shown, made.shape[2]), made))
    return max(0.0, 1 - (1 - PASS) * float(np.abs(after - before).mean()) / LARGEST_ERROR)


def keeps_the_scene(shown: Array, made: Array) -> bool:
    """A style changes colours and textures. Light and dark stay where they were, and fill the range unclipped."""
    before, after = (resized(with_channels(x, 1), Size(48, 48)).ravel().astype(np.float32) for x in (shown, made))
    darkest, brightest = np.percentile(made, [2, 98])
    clipped = ((made == 0) | (made == 255)).mean()
    fills_the_range = darkest < 80 and brightest > 160 and clipped < 0.3
    return bool(fills_the_range and after.std() > 8 and np.corrcoef(before, after)[0, 1] > 0.4)


def matte_score(shares: Array) -> float:
    """Of an (h, w) matte of the portrait. It passes while an eighth of the person or of the background is wrong."""
    person, background = _sides(shares.clip(0, 1))
    return max(0.0, 1 - 4 * float(max(1 - person.mean(), background.mean())))


def depth_score(values: Array) -> float:
    """All of the person must stand out from the background, as higher or as lower values. A true matte scores more."""
    person, background = _sides(values)
    if person.min() == person.max() == background.min():
        return 0.0
    higher, lower = (person[:, None] > background).mean(), (person[:, None] < background).mean()
    # Her dark uniform alone would set her apart in a plain gray copy of the portrait.
    if abs(np.corrcoef(_judged(values).ravel(), with_channels(sample_picture(_JUDGED), 1).ravel())[0, 1]) > 0.75:
        return 0.0
    return max(0.0, 0.8 - 5 * (1 - float(max(higher, lower))))


def _judged(plane: Array) -> Array:
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(_JUDGED, Image.Resampling.BILINEAR))


def _sides(plane: Array) -> tuple[Array, Array]:
    """The values within the person and those around her, without a band along her outline."""
    corners = [(x * _JUDGED.width, y * _JUDGED.height) for x, y in samples.PORTRAIT_OUTLINE]
    sides = Image.new("L", _JUDGED, 0)
    pen = ImageDraw.Draw(sides)
    pen.polygon(corners, fill=1)
    pen.line(corners, fill=2, width=5, joint="curve")
    values, side = _judged(plane), np.asarray(sides)
    return values[side == 1], values[side == 0]
