"""The direct kernel, which loads straight from memory. It takes any product, and is best on small and odd shapes."""

from __future__ import annotations

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Settings
from ncnnpy.gpu.kernels.gemm.operands import Product


class Tiled(KernelFamily):
    name = "tiled"
    shader = "gemm_tiled"
    tiles = (
        (4, 1, 32, 4, 1, 0), (1, 1, 16, 8, 1, 0), (4, 1, 1, 8, 32, 0), (8, 1, 1, 8, 64, 0),
        (4, 1, 1, 4, 64, 0), (4, 1, 1, 8, 64, 0), (1, 1, 1, 4, 64, 0), (1, 1, 1, 4, 128, 0),
    )  # fmt: skip
    cost = Cost(
        2210,
        (19.8, 7.8, 16.2, 0, 468, 0, 0, 62.5, 252, 0, 0, 0, 0),
        (0, 4.21, 0, 0.582, 1.62, 13.9, 6.28, 13.4, 0, 2.18, 2.13),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return True

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        return (min(product.problem.channels, 4),)
