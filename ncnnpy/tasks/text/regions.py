"""The connected regions of a mask, and the smallest rectangle around each."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.window import Window

# The upright one comes first, and so wins a tie.
_ANGLES = np.radians(sorted(np.arange(-45, 45, 0.25), key=abs))
_ALONG, _ACROSS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)]), np.array([-np.sin(_ANGLES), np.cos(_ANGLES)])
LEAST_ASPECT = 1.5
"""A region that is rounder than this has no direction of its own."""


def regions(mask: Array) -> list[Array]:
    """Each is a table of its runs of pixels: the row, the first column, and the column after the last."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = np.column_stack([rows[::2], columns[::2], columns[1::2]])
    pitch = mask.shape[1] + 2
    starts, stops = (runs[:, 0] * pitch + runs[:, i] for i in (1, 2))
    firsts, lasts = np.searchsorted(stops, starts - pitch), np.searchsorted(starts, stops - pitch, "right")
    parents = list(range(len(runs)))

    def root(run: int) -> int:
        while parents[run] != run:
            parents[run] = run = parents[parents[run]]
        return run

    for run, touched_above in enumerate(map(range, firsts.tolist(), lasts.tolist())):
        for other in touched_above:
            parents[root(run)] = root(other)
    members = defaultdict(list)
    for run in range(len(runs)):
        members[root(run)].append(run)
    return [runs[indices] for indices in members.values()]


def outline(runs: Array) -> Array:
    """The x and y of the corners of each run."""
    return np.concatenate([np.column_stack([runs[:, end], runs[:, 0] + down]) for end in (1, 2) for down in (0, 1)])


def rectangle(points: Array) -> Window:
    """The one of least area around them, turned by at most 45 degrees."""
    along, across = points @ _ALONG, points @ _ACROSS
    sides = np.column_stack([np.ptp(along, axis=0), np.ptp(across, axis=0)])
    best = int(sides.prod(axis=1).argmin())
    if sides[best].max() < LEAST_ASPECT * sides[best].min():
        best = 0
    centre = sum(
        (x[:, best].min() + x[:, best].max()) / 2 * axis[:, best] for x, axis in ((along, _ALONG), (across, _ACROSS))
    )
    return Window.at(centre, sides[best], float(_ANGLES[best]))
