"""Interpolation filters: which pixels around a position count, and for how much."""

from __future__ import annotations

import math
from typing import NamedTuple

from ncnnpy.errors import ShapeError

_MAX_VALUES = 1 << 30
"""Four gigabytes of float32, which is the most that a GPU buffer holds."""


class Filter(NamedTuple):
    """Each tap's weight is a polynomial in the position's fraction."""

    offsets: tuple[int, ...]
    """Where the taps are, from the pixel at or before the position."""
    coefficients: tuple[tuple[float, ...], ...]
    """A row for each power, the highest first, and a column for each tap."""


LINEAR = Filter((0, 1), ((-1, 1), (1, 0)))

_A = -0.75
CUBIC = Filter(
    (-1, 0, 1, 2),
    (
        (_A, _A + 2, -_A - 2, -_A),
        (-2 * _A, -_A - 3, 2 * _A + 3, _A),
        (_A, 0, -_A, 0),
        (0, 1, 0, 0),
    ),
)
"""Keys' cubic convolution, as sharp as PyTorch and OpenCV make it."""


def check_size(*shape: int) -> None:
    """Refuse a shape that parameters blow up, before any table is built for it."""
    if math.prod(shape) > _MAX_VALUES:
        raise ShapeError(f"it would need an array of shape {shape}, which is too large")
