"""Cutting out a face as the models that recognise faces expect it."""

from __future__ import annotations

import cmath

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.window import Window

# Where ArcFace's crops of 112 pixels have the eyes, the nose and the corners of the mouth.
_PLACES = np.array([38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j])
_TEMPLATE = _PLACES / 112 - (0.5 + 0.5j)


def aligned(points: Array) -> Window:
    """The square in which these five points lie nearest to their usual places.

    Among complex numbers, turning and scaling is one product, so the fit is that of a straight line.
    """
    (factor, centre), *_ = np.linalg.lstsq(np.vander(_TEMPLATE, 2), points[:, 0] + 1j * points[:, 1], rcond=None)
    return Window.at((centre.real, centre.imag), (abs(factor), abs(factor)), cmath.phase(factor))
