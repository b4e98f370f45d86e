"""The kernel that passes both factors through shared memory, for large shapes on any device."""

from __future__ import annotations

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Product


class Staged(KernelFamily):
    """A stage is one vector of four channels in shared memory, for each row and each column."""

    name = "staged"
    shader = "gemm_staged"
    tiles: TileTable = (
        (8, 1, 16, 8, 1, 4), (4, 1, 16, 8, 1, 4), (4, 1, 16, 8, 1, 2), (4, 1, 32, 4, 1, 4),  # large maps
        (4, 2, 16, 8, 2, 4), (4, 1, 8, 8, 2, 4), (4, 1, 8, 8, 4, 2), (4, 1, 8, 4, 4, 2),
        (8, 1, 4, 8, 8, 2), (4, 1, 4, 8, 8, 2),  # small maps
    )  # fmt: skip
    cost = Cost(
        2990, (0, 4.2, 55, 0, 110, 190, 0, 0, 310, 0, 51, 0, 29), (0.4, 0.38, 2.4, 2, 12, 9.7, 24, 2.1, 0, 1.4, 2.4)
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.channels >= 8

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        group = super().workgroup(tile, target)
        return group._replace(staging_bytes=16 * tile.stages * tile.workers_k * (group.rows + 4 + group.columns))

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        return (tile.stages,)
