"""Noticing a result that is black, flat or saturated though its input is not. A few hundred pixels are enough."""

from __future__ import annotations

from ncnnpy.arrays import Array
from ncnnpy.raster import Raster

GRID = 16
FLAT = 4
"""The most levels between the darkest and the brightest pixel of a flat picture."""
DARK = 28
"""The mean level of a picture that is nearly black. In most videos, black itself is 16."""
LIVELY = 48
"""The least of a picture that must not become flat."""

EMPTY_MAP = "a map came out flat: the model found nothing in that picture, or it needs another --mean or --norm"
_ADVICE = "the model may need another --range, --mean or --norm, or --residual."


def washout(source: Raster, made: Raster) -> str | None:
    """A doubt, if `made` has lost what `source` shows."""
    before, after = _levels(source), _levels(made)
    spread = before.max() - before.min()
    if spread < LIVELY or _at_the_ends(before) > 0.4:
        return None
    if after.mean() < min(DARK, before.mean() / 3):
        return f"The result is nearly black: {_ADVICE}"
    if after.std() < before.std() / 8:
        return f"The result is nearly flat: {_ADVICE}"
    return f"The result is saturated: {_ADVICE}" if _at_the_ends(after) > 0.8 else None


def is_flat(made: Array) -> bool:
    """Of a map, from 0 to 1. All of it counts, since a matte may show one small object."""
    return bool(made.max() - made.min() <= FLAT / 255)


def _levels(raster: Raster) -> Array:
    """Of the first plane, which is luma in a video's frame, on a scale of 255."""
    plane, (width, height) = raster.planes[0], raster.size
    # Odd steps do not fall in with the stripes of a pattern.
    return plane[:: height // GRID | 1, :: width // GRID | 1] * float(max(row[0] for row in raster.matrix))


def _at_the_ends(levels: Array) -> float:
    """The share of samples that equal the lowest or the highest, as clipped ones do."""
    return float(((levels == levels.min()) | (levels == levels.max())).mean())
