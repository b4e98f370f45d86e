"""From settings with gaps to a full recipe for a model's input: the graph fills what it can, then the defaults."""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.errors import InputError
from ncnnpy.tasks.settings import Fit, Pixel, Settings, Size

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    """How a picture becomes an input: it is fitted to `size`, and each value is `(pixel - mean) * norm`."""

    size: Size | None  # None keeps the picture's own.
    fit: Fit
    pixel: Pixel
    mean: tuple[float, ...]  # One for each channel, in the order of `pixel`.
    norm: tuple[float, ...]


def resolve(settings: Settings, declared: Shape | None) -> tuple[Recipe, list[str]]:
    """The recipe for an input whose Input layer declares that shape, and a phrase for each value that was assumed."""
    size = settings.size or declared_size(declared)
    pixel = settings.pixel or (Pixel.GRAY if declared_channels(declared) == 1 else Pixel.RGB)
    recipe = Recipe(
        size=size,
        fit=settings.fit or Fit.STRETCH,
        pixel=pixel,
        mean=_for_each_channel("mean", settings.mean or (0.0,), pixel),
        norm=_for_each_channel("norm", settings.norm or (1 / 255,), pixel),
    )

    assumed = []
    if settings.size is None:
        assumed.append(f"--size {size} (from the graph)" if size else "the picture's own --size")
    if settings.fit is None and size:
        assumed.append(f"--fit {recipe.fit.value}")
    if settings.pixel is None:
        assumed.append(f"--pixel {pixel.value}")
    if settings.mean is None:
        assumed.append("--mean 0")
    if settings.norm is None:
        assumed.append("--norm 1/255")
    return recipe, assumed


def declared_size(shape: Shape | None) -> Size | None:
    """The width and height of a declared (h, w) or (c, h, w)."""
    if shape is None or len(shape) not in (2, 3) or min(shape[-2:]) < 1:
        return None
    return Size(width=shape[-1], height=shape[-2])


def declared_channels(shape: Shape | None) -> int | None:
    """The channels of a declared (c, h, w)."""
    return shape[0] if shape is not None and len(shape) == 3 and shape[0] > 0 else None


def _for_each_channel(name: str, values: tuple[float, ...], pixel: Pixel) -> tuple[float, ...]:
    if len(values) == 1:
        return values * pixel.channels
    if len(values) != pixel.channels:
        raise InputError(f"{name} has {len(values)} numbers, but {pixel.value} pixels have one channel: give one")
    return values
