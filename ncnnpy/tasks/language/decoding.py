"""What every decoder of tokens needs around its step: embeddings and a mask before it, and scores after it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import Error
from ncnnpy.net import Net
from ncnnpy.rounding import power_of_two


def embedded(table: Net, ids: Sequence[int]) -> Array:
    """(ids, width). They are padded to a power of two, so that a few plans serve all lengths."""
    padded = np.zeros(power_of_two(len(ids)), np.int32)
    padded[: len(ids)] = ids
    return table.run({"in0": padded}, ["out0"])["out0"].reshape(len(padded), -1)[: len(ids)]


def causal_mask(positions: range) -> Array:
    """Each of these positions sees itself and all before it."""
    if len(positions) == 1:
        return np.zeros((1, 1), np.float32)
    return np.where(np.arange(positions.stop) > np.array(positions)[:, None], np.float32(-np.inf), np.float32(0))


def logits_of(projection: Net, row: Array) -> Array:
    """The score of each token, from one row of the decoder's output."""
    logits = projection.run({"in0": row.reshape(1, -1)}, ["out0"])["out0"].ravel()
    if not np.isfinite(logits).all():
        raise Error("the model's scores hold NaN or infinity: its files may be damaged, or try --precision fp32")
    return logits
