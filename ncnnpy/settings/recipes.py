"""The usual ways to turn a picture's levels into a model's input. Nearly every public model takes one of these."""

from __future__ import annotations

import dataclasses

from ncnnpy.settings.settings import Pixel, Settings

_IMAGENET_MEAN, _IMAGENET_NORM = (123.675, 116.28, 103.53), (1 / 58.395, 1 / 57.12, 1 / 57.375)

RGB_UNIT = Settings(pixel=Pixel.RGB, mean=(0.0,), norm=(1 / 255,))
"""From 0 to 1. It fills in what a flag or a card leaves open of the three."""
RGB_IMAGENET = Settings(pixel=Pixel.RGB, mean=_IMAGENET_MEAN, norm=_IMAGENET_NORM)
RGB_SIGNED = Settings(pixel=Pixel.RGB, mean=(127.5,), norm=(1 / 127.5,))
"""From -1 to 1."""
RGB_LEVELS = Settings(pixel=Pixel.RGB, mean=(0.0,), norm=(1.0,))
BGR_UNIT = dataclasses.replace(RGB_UNIT, pixel=Pixel.BGR)
BGR_IMAGENET = Settings(pixel=Pixel.BGR, mean=_IMAGENET_MEAN[::-1], norm=_IMAGENET_NORM[::-1])
BGR_SIGNED = dataclasses.replace(RGB_SIGNED, pixel=Pixel.BGR)
BGR_LEVELS = dataclasses.replace(RGB_LEVELS, pixel=Pixel.BGR)
BGR_CAFFE = Settings(pixel=Pixel.BGR, mean=(104.0, 117.0, 123.0), norm=(1.0,))

USUAL = (RGB_UNIT, RGB_IMAGENET, RGB_SIGNED, BGR_CAFFE, BGR_IMAGENET, RGB_LEVELS, BGR_LEVELS, BGR_UNIT, BGR_SIGNED)


def likeliest(*first: Settings) -> list[Settings]:
    """These recipes, and then the other usual ones."""
    return list(dict.fromkeys([*first, *USUAL]))


def has_recipe(settings: Settings) -> bool:
    return (settings.pixel, settings.mean, settings.norm) != (None, None, None)


def without_recipe(settings: Settings) -> Settings:
    return dataclasses.replace(settings, pixel=None, mean=None, norm=None)


def beneath(weaker: Settings, stronger: Settings) -> Settings:
    """What `weaker` adds to `stronger`. A recipe is taken whole or not at all."""
    weaker = without_recipe(weaker) if has_recipe(stronger) else weaker
    return Settings(**{name: value for name, value in vars(weaker).items() if getattr(stronger, name) is None})


def differ_in_order(one: Settings, other: Settings) -> bool:
    """Whether these are one recipe, once for RGB and once for BGR."""
    is_mirrored = all(a and b and a == b[::-1] for a, b in ((one.mean, other.mean), (one.norm, other.norm)))
    return is_mirrored and {one.pixel, other.pixel} == {Pixel.RGB, Pixel.BGR}


def for_gray(settings: Settings) -> Settings:
    """The same for a model with one channel."""
    if not (settings.mean and settings.norm):
        return settings
    middle = len(settings.mean) // 2
    mean, norm = settings.mean[middle:][:1], settings.norm[len(settings.norm) // 2 :][:1]
    return dataclasses.replace(settings, pixel=Pixel.GRAY, mean=mean, norm=norm)
