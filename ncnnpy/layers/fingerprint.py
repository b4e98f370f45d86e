"""A name for a model that does not depend on how its files are called, spaced or encoded."""

from __future__ import annotations

import hashlib

import numpy as np

from ncnnpy.layers.model import Model

_SAMPLES = 256
"""Of each array of weights. Training changes them all, and reading them all would slow every launch."""


def fingerprint(model: Model) -> str:
    """A hash of the layers, and of evenly spread values of their weights. The catalogue relies on it never changing."""
    digest = hashlib.sha256()
    for layer in model.layers:
        digest.update(repr((layer.type, layer.bottoms, layer.tops, sorted(layer.line_values.items()))).encode())
        for array in layer.arrays.values():
            digest.update(np.ascontiguousarray(array.reshape(-1)[:: array.size // _SAMPLES | 1]).data)
    return digest.hexdigest()[:32]
