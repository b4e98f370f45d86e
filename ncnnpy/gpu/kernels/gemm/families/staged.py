"""The kernel that passes both factors through shared memory, for large shapes on any device."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Late, ceil_div, reciprocal
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Product


class Staged(KernelFamily):
    """A stage is one vector of four channels in shared memory, for each row and each column."""

    name = "staged"
    shader = "gemm_staged"
    tiles: TileTable = (
        (4, 1, 16, 8, 1, 2), (4, 1, 16, 8, 1, 4), (4, 1, 16, 8, 1, 8), (4, 1, 32, 4, 1, 4),
        (8, 2, 8, 8, 4, 2), (4, 1, 8, 4, 4, 2), (8, 2, 4, 4, 8, 2), (8, 2, 4, 8, 8, 2),
        (4, 1, 4, 4, 8, 2), (4, 1, 4, 8, 8, 2), (8, 2, 2, 4, 32, 1),
    )  # fmt: skip
    cost = Cost(
        2070,
        (2.93, 2.42, 16.8, 0.469, 311, 0, 0, 59.3, 455, 41.6, 49.6, 222, 0),
        (0.121, 1.37, 0.291, 1.19, 0, 0, 22.2, 0, 0, 13.9, 2.11),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        """With several taps, it needs weights that are padded as `pack` does."""
        return problem.taps * problem.channels >= 8 and (problem.constant or problem.taps == 1)

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        group = super().workgroup(tile, target)
        line_bytes = 16 * tile.stages * tile.workers_k
        return group._replace(staging_bytes=line_bytes * (group.rows + 4), borrowed_bytes=line_bytes * group.columns)

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        channels = product.problem.channels
        divides = product.problem.taps > 1 and channels >= 4
        return (
            tile.stages,
            min(channels, 4),
            Late(reciprocal(ceil_div(channels, 4))) if divides else 0,
            bool(product.separable),
            *(product.separable.settings if product.separable else ()),
        )

    def trips(self, problem: Problem, steps_at_once: Array, target: Target) -> Array:
        return np.asarray(np.ceil(problem.taps * ceil_div(problem.channels, 4) / steps_at_once))


class SeparableStaged(Staged):
    """With a depthwise convolution on the way in (../separable.py)."""

    name = "separable-staged"
    exclusive = True
    tiles = (
        (4, 1, 4, 8, 4, 2), (2, 2, 4, 8, 8, 2), (1, 2, 4, 8, 8, 4), (2, 1, 2, 8, 16, 4),
    )  # fmt: skip
    cost = Cost(
        2320,
        (0, 1.06, 0, 24.4, 600, 511, 0, 55.8, 0, 0, 0, 0, 0),
        (2.87, 0.267, 6.82, 0, 56.1, 52.3, 0, 0, 10.8, 6.78, 5.25),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.depthwise_taps > 0
