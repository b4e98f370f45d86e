"""What a matrix product would cost with each of many tiles.

A dispatch takes as long as one worker's chain of dependent steps, or as long as a core needs for all its workers,
whichever is longer. Both are sums of counts (loads, products, cells to add up and store) times weights, in
nanoseconds, fitted to a sweep of tiles and shapes on an H100. Only the order of the results matters.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm import winograd
from ncnnpy.vk.adapters import Limits

_REGISTERS, _THREADS = 65536, 2048  # of one core


class Weights(NamedTuple):
    """In the order of the counts in `Tiles.counts`."""

    launch: float
    chain: tuple[float, ...]
    load: tuple[float, ...]


WEIGHTS = {
    "gemm_matrix": Weights(
        3210, (0, 47, 23, 0, 220, 60, 0, 0, 310, 100, 10, 130, 22), (0, 4.1, 0, 1.6, 0.69, 16, 4.7, 0, 9.6, 1.3, 1.3)
    ),
    "gemm_tiled": Weights(
        3270, (0, 0.76, 360, 0, 30, 0, 0, 94, 0, 170, 0, 0, 4.8), (0, 1.7, 0, 0, 0, 12, 0, 0, 0, 13, 2.8)
    ),
    "gemm_staged": Weights(
        2990, (0, 4.2, 55, 0, 110, 190, 0, 0, 310, 0, 51, 0, 29), (0.4, 0.38, 2.4, 2, 12, 9.7, 24, 2.1, 0, 1.4, 2.4)
    ),
    "gemm_winograd": Weights(
        2250, (2.7, 0, 0, 8.4, 330, 0, 16, 0, 0, 53, 0, 100, 150), (0, 0, 0, 1, 26, 0.18, 28, 0, 98, 8.1, 1.9)
    ),
}


class Tiles:
    """The tiles of one kernel that a device can run, as arrays."""

    def __init__(self, shader: str, tiles: Sequence[Tile], limits: Limits, fragments: Fragments | None) -> None:
        def registers(t: Tile) -> int:
            return 24 + 6 * t.m + (8 * t.m * t.n + 8 * t.stages * (t.m + t.n) if fragments else 4 * t.m * t.n + 8 * t.n)

        def fits(t: Tile) -> bool:
            threads = t.workgroup(fragments)[0]
            roomy = registers(t) < limits.registers and registers(t) * threads <= _REGISTERS
            return roomy and threads <= limits.invocations and t.round_cells(fragments, limits.shared_bytes) > 0

        self.tiles = list(filter(fits, tiles))
        self._shader, self._cores, self._fragments = shader, limits.cores, fragments
        table = [
            (
                *t[:6],
                *t.workgroup(fragments),
                t.cells(fragments),
                t.round_cells(fragments, limits.shared_bytes),
                registers(t),
            )
            for t in self.tiles
        ]
        self._table = np.array(table, float).reshape(-1, 12).T

    def nanoseconds(self, problem: Problem) -> Array:
        weights = WEIGHTS[self._shader]
        chain, load = self.counts(problem)
        return np.asarray(weights.launch + np.hypot(np.dot(weights.chain, chain), np.dot(weights.load, load)))

    def counts(self, problem: Problem) -> tuple[Array, Array]:
        """What one worker does in a row, and what one core does in all."""
        if self._shader == "gemm_winograd":  # The sixteen products count as one, split along the depth.
            problem = problem._replace(rows=problem.patches, taps=1, channels=problem.channels * winograd.PLACES)
        m, n, _, _, parts, stages, threads, rows, columns, cells, round_cells, registers = self._table
        groups = problem.products * np.ceil(problem.rows / rows) * np.ceil(problem.columns / columns)
        per_core = np.ceil(groups / self._cores)
        waves = np.ceil(per_core / np.floor(np.minimum(_REGISTERS / registers, _THREADS) / threads))
        stages = np.maximum(stages, 1)
        if self._fragments:
            trips = np.ceil(problem.taps * np.ceil(problem.channels / 8) / self._fragments.row_lanes / parts / stages)
        else:
            trips = problem.taps * np.ceil(problem.channels / 4 / parts / stages)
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
