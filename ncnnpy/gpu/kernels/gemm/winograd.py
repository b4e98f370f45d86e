"""The host's side of Winograd's F(2x2, 3x3). shaders/gemm_winograd.comp explains the algorithm."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array

PLACES = 16
"""The values in a transformed filter, or in a patch's window."""

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
_FROM_TAPS = np.einsum("yi,xj->xyij", _G, _G).reshape(PLACES, 9)


def transform_filters(filters: Array) -> Array:
    """G g G' of (..., 9 taps, channels), as (..., 16 places, channels). The places go down each column in turn."""
    return np.asarray(_FROM_TAPS @ filters)
