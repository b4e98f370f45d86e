"""Interpolation filters: which pixels around a position count, and for how much."""

from __future__ import annotations

from typing import NamedTuple


class Interpolation(NamedTuple):
    """Each tap's weight is a polynomial in the position's fraction."""

    offsets: tuple[int, ...]
    """Where the taps are, from the pixel at or before the position."""
    coefficients: tuple[tuple[float, ...], ...]
    """A row for each power, the highest first, and a column for each tap."""


LINEAR = Interpolation((0, 1), ((-1, 1), (1, 0)))

_A = -0.75
CUBIC = Interpolation(
    (-1, 0, 1, 2),
    (
        (_A, _A + 2, -_A - 2, -_A),
        (-2 * _A, -_A - 3, 2 * _A + 3, _A),
        (_A, 0, -_A, 0),
        (0, 1, 0, 0),
    ),
)
"""Keys' cubic convolution, as sharp as PyTorch and OpenCV make it."""
