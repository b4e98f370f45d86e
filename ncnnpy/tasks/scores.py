"""From logits to probabilities."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array


def sigmoid(x: Array) -> Array:
    """Written with tanh, which cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def softmax(x: Array) -> Array:
    """Over the last axis."""
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def probabilities(scores: Array) -> Array:
    """Over the last axis, of scores that may be logits or probabilities already."""
    return scores if scores.min() >= 0 and np.allclose(scores.sum(axis=-1), 1, atol=0.05) else softmax(scores)
