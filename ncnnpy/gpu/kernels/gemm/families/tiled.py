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
        (8, 2, 16, 8, 1, 0), (4, 1, 32, 4, 1, 0), (1, 1, 16, 8, 1, 0),  # stems
        (4, 1, 1, 8, 32, 0), (2, 1, 1, 8, 32, 0), (1, 1, 2, 8, 16, 0),  # tiny maps
        (1, 1, 1, 4, 64, 0), (1, 1, 1, 4, 128, 0),  # vectors
    )  # fmt: skip
    cost = Cost(3270, (0, 0.76, 360, 0, 30, 0, 0, 94, 0, 170, 0, 0, 4.8), (0, 1.7, 0, 0, 0, 12, 0, 0, 0, 13, 2.8))

    def accepts(self, problem: Problem, target: Target) -> bool:
        return True

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        return (min(product.problem.channels, 4),)
