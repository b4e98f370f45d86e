"""What a matrix product would cost with each of many tiles.

A dispatch takes as long as one worker's chain of dependent steps, or as long as a core needs for all its workers,
whichever is longer. Both are sums of counts (loads, products, cells to add up and store) times a family's `Cost`,
which was fitted to a sweep of tiles and shapes on an H100, unless the device's profile has its own.
Only the order of the results matters.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily

CORE_REGISTERS, _CORE_THREADS = 65536, 2048


class CostModel:
    """Some tiles of one family on one device. They are kept as arrays, so that all are estimated at once."""

    def __init__(self, family: KernelFamily, tiles: Sequence[Tile], target: Target, cost: Cost) -> None:
        def row(t: Tile) -> tuple[int, ...]:
            g = family.workgroup(t, target)
            fit = family.round_cells(t, g, target.limits.shared_bytes)
            sizes = g.threads, g.rows, g.columns, g.cells, g.registers
            return t.m, t.n, t.workers_k, max(t.stages, 1), *sizes, fit, *g.patch

        self.tiles = tiles
        self._family, self._target, self._cost = family, target, cost
        self._table = np.array([row(tile) for tile in tiles], float).reshape(-1, 12).T

    def nanoseconds(self, problem: Problem) -> Array:
        cost = self._cost
        chain, load = self.counts(self._family.costed(problem))
        return np.asarray(cost.launch + np.hypot(np.dot(cost.chain, chain), np.dot(cost.load, load)))

    def counts(self, problem: Problem) -> tuple[Array, Array]:
        """What one worker does in a row, and what one core does in all."""
        m, n, parts, stages, threads, rows, columns, cells, registers, round_cells, down, across = self._table
        pictures = problem.rows / (problem.height * problem.width)
        patches = pictures * np.ceil(problem.height / down) * np.ceil(problem.width / across)
        groups = problem.products * np.ceil(patches / rows) * np.ceil(problem.columns / columns)
        per_core = np.ceil(groups / self._target.limits.cores)
        waves = np.ceil(per_core / np.floor(np.minimum(CORE_REGISTERS / registers, _CORE_THREADS) / threads))
        trips = self._family.trips(problem, parts * stages, self._target)
        steps, stored, added = trips * stages, np.ceil(cells / parts), (parts > 1) * cells
        windowed = 1.5 * problem.depthwise_taps or problem.taps > 1  # loads that check their place
        work = [steps * m, steps * m * windowed, steps * n, steps * m * n, trips, stored, added, m, np.ones_like(m)]
        code = [stages * m * n, stages * (m + n), (parts > 1) * cells / round_cells, (parts > 1) * parts]
        traffic = (
            per_core
            * problem.channels
            * np.array([rows * (problem.depthwise_taps or problem.taps) ** 0.5, columns * problem.taps])
            / 64
        )
        chain = np.array([*(waves * count for count in work), *code])
        return chain, np.array([*(per_core * threads / 32 * count for count in work), *traffic])
