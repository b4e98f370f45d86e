"""Where in a sound somebody may be speaking. Whisper makes up words for silence and for steady noise."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array

RATE = 16000
"""Samples a second."""
FRAME = RATE // 10

_AUDIBLE = 1e-9
"""The power of the last bit of 16."""
_RISE = 1.5
"""Of the power, over that of the quietest frames. Steady noise stays below it."""


def active_times(samples: Array) -> Array:
    """The start of each tenth of a second that stands out of the background, in seconds."""
    changes = np.diff(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME))  # This takes out any rumble.
    power = np.square(changes).mean(axis=1)
    audible = power[power > _AUDIBLE]
    background = np.percentile(audible, 10) if audible.size else _AUDIBLE
    return np.flatnonzero(power > _RISE * background) * FRAME / RATE
