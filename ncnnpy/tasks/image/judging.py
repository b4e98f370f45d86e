"""How right a model that makes pictures is about the portrait, in a trial."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized
from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.image.families import MIRRORED
from ncnnpy.tasks.image.output import PictureOutput
from ncnnpy.tasks.image.output_range import is_matte
from ncnnpy.tasks.image.refinements import Render
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.task import PASS
from ncnnpy.tasks.trial import samples

UPSCALER_SIDE = 32
"""Of the test picture. The heaviest upscalers spend 18 million multiplications on each pixel."""
CLOSE_UP = np.s_[96:224, 290:418]
"""Her cap, her cheek and the wall. Upscalers that invent detail would repaint a thumbnail of the whole."""
STYLE_SIDE = 96
LARGEST_ERROR = 10
"""In levels, on average. Public upscalers shift colours by up to 8, and by 14 or more with the wrong pixels."""
STYLE = 0.55
"""The score of a picture that is repainted, which a faithful one beats."""
_JUDGED = Size(64, 64)


def picture_score(output: PictureOutput, render_with: Callable[[ModelRunner], Render]) -> float:
    runner, geometry, given = output.runner, output.geometry, output.settings.given
    is_upscaler = geometry is not None and geometry.scale > 1
    side = UPSCALER_SIDE if is_upscaler else STYLE_SIDE
    size = (geometry.fixed if geometry else output.built_size) or Size(side, side)
    shown = resized(samples.portrait().colour[CLOSE_UP], size) if is_upscaler else _sample_picture(size)
    made = render_with(runner)(shown)
    score = _fidelity(shown, made)
    if is_upscaler or score >= PASS or not _keeps_the_scene(shown, made):
        return score
    if runner.endings[output.blob] == {"TanH"} and given.norm == recipes.RGB_SIGNED.norm:
        return STYLE
    # No test says what a style should look like, so it is confirmed only if no other range gives a fair picture.
    rivals = (dataclasses.replace(x, pixel=given.pixel).over(given) for x in MIRRORED if x.norm != given.norm)
    return score if any(_keeps_the_scene(shown, render_with(runner.anew(x))(shown)) for x in rivals) else STYLE


def portrait() -> Picture:
    """For a matte or a depth map. It is square, so that no fit cuts it."""
    return Picture(_sample_picture(Size(512, 512)))


def map_score(output: PictureOutput, values: Array, framing: Framing) -> float:
    """`values` are the (1, h, w) output for `portrait`."""
    if output.settings.given.range:
        values, is_depth = output.range.shares(values), output.range.is_own
    else:
        is_depth = not is_matte(values)
    return (_depth_score if is_depth else _matte_score)(framing.back(values[0]))


def _sample_picture(size: Size) -> Array:
    """The portrait has black and white, strong colours, and a face for the models that need one."""
    return resized(samples.portrait().colour, size)


def _fidelity(shown: Array, made: Array) -> float:
    """An upscaler or a denoiser changes only the finest detail. It passes up to `LARGEST_ERROR`."""
    coarse = Size(*(max(side // 4, 1) for side in shown.shape[1::-1]))
    before, after = (resized(x, coarse).astype(np.float32) for x in (with_channels(shown, made.shape[2]), made))
    return max(0.0, 1 - (1 - PASS) * float(np.abs(after - before).mean()) / LARGEST_ERROR)


def _keeps_the_scene(shown: Array, made: Array) -> bool:
    """A style changes colours and textures. Light and dark stay where they were, and fill the range unclipped."""
    before, after = (resized(with_channels(x, 1), Size(48, 48)).ravel().astype(np.float32) for x in (shown, made))
    darkest, brightest = np.percentile(made, [2, 98])
    clipped = ((made == 0) | (made == 255)).mean()
    fills_the_range = darkest < 80 and brightest > 160 and clipped < 0.3
    return bool(fills_the_range and after.std() > 8 and np.corrcoef(before, after)[0, 1] > 0.4)


def _matte_score(shares: Array) -> float:
    """Of an (h, w) matte of the portrait. It passes while an eighth of the person or of the background is wrong."""
    person, background = _sides(shares.clip(0, 1))
    return max(0.0, 1 - 4 * float(max(1 - person.mean(), background.mean())))


def _depth_score(values: Array) -> float:
    """All of the person must stand out from the background, as higher or as lower values. A true matte scores more."""
    person, background = _sides(values)
    if person.min() == person.max() == background.min():
        return 0.0
    higher, lower = (person[:, None] > background).mean(), (person[:, None] < background).mean()
    # Her dark uniform alone would set her apart in a plain gray copy of the portrait.
    if abs(np.corrcoef(_judged(values).ravel(), with_channels(_sample_picture(_JUDGED), 1).ravel())[0, 1]) > 0.75:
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
