"""The kinds of model that make pictures, and the settings that each may take."""

from __future__ import annotations

import dataclasses

from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Range, Settings, Size
from ncnnpy.tasks.image.maps import PROBABILITIES
from ncnnpy.tasks.image.output import PictureOutput
from ncnnpy.tasks.task import PASS, Family

MAP_SIZE = Size(384, 384)
"""For a matte or a depth map whose graph takes any size. They are trained at 256 to 512 pixels."""
HEAVY = 10**10
"""Multiplications in a run, which take a CPU most of a second. Such a map is tried only with the commonest recipes."""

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
_BOUNDED = PROBABILITIES | {"Clip", "HardSigmoid", "ReLU"}
"""Last layers that give no logits."""


def family_of(output: PictureOutput) -> Family:
    given, endings = output.settings.given, output.runner.endings[output.blob]
    if output.is_map:
        return _maps(output, endings)
    if output.geometry and output.geometry.scale > 1:
        return _upscalers(given, may_be_residual=output.geometry.scale.denominator == 1)
    return _painters(given, endings)


def _upscalers(given: Settings, may_be_residual: bool) -> Family:
    name = "an upscaler"
    residual = [dataclasses.replace(recipes.RGB_UNIT, residual=True)] if may_be_residual else []
    if recipes.has_recipe(given):
        return Family(name, [recipes.RGB_UNIT, *([] if given.range else residual)], PASS)
    open_range = [recipes.RGB_UNIT, recipes.RGB_SIGNED]
    return Family(name, [*MIRRORED, *residual, *open_range], 0.65, recipes.RGB_UNIT)


def _painters(given: Settings, endings: frozenset[str]) -> Family:
    """Those whose result is as large as their input."""
    name = "a denoiser or a style"
    if recipes.has_recipe(given):
        return Family(name, [recipes.RGB_UNIT])
    if given.range:
        return Family(name, [x for x in MIRRORED if x.range == given.range] or [recipes.RGB_UNIT])
    if endings == {"TanH"}:
        return Family(name, [MIRRORED[2], recipes.RGB_UNIT], PASS, recipes.RGB_UNIT)
    return Family(name, [*MIRRORED, recipes.RGB_UNIT], 0.85, recipes.RGB_UNIT)


def _maps(output: PictureOutput, endings: frozenset[str]) -> Family:
    name, size = "a matte or a depth map", None if output.built_size else MAP_SIZE
    if recipes.has_recipe(output.settings.given):
        return Family(name, [Settings(size=size if output.planes == 2 else None)])
    probe, seen_at = output.runner.probe, output.settings.given.size or output.built_size or MAP_SIZE
    is_heavy = probe.takes(seen_at) and probe.multiplications(seen_at) > HEAVY
    plain = [dataclasses.replace(recipe, size=size) for recipe in _MAP_RECIPES[: 3 if is_heavy else None]]
    may_be_logits = output.planes == 1 and not endings <= _BOUNDED
    logits = [dataclasses.replace(x, range=Range.LOGITS) for x in plain[:3] if may_be_logits]
    return Family(name, [*plain, *logits], 0.95, recipes.RGB_UNIT)
