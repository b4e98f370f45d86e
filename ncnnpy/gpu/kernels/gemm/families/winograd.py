"""Winograd's F(2x2, 3x3), for devices without matrix units. shaders/gemm_winograd.comp explains the algorithm."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Late, ceil_div
from ncnnpy.gpu.ir.layout import Layout
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product
from ncnnpy.gpu.kernels.windows import Window
from ncnnpy.graph.node import Shape

_PLACES = 16
"""The values in a transformed filter, or in a patch's window."""

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
_FROM_TAPS = np.einsum("yi,xj->xyij", _G, _G).reshape(_PLACES, 9)
"""G g G' as one matrix. The places go down each column in turn."""


class Winograd(KernelFamily):
    """A row is a patch of 2x2 pixels, and each of `workers_k` has one place of its window and the whole depth."""

    name = "winograd"
    shader = "gemm_winograd"
    tiles: TileTable = (
        (8, 2, 1, 8, 16, 4), (16, 1, 1, 8, 16, 2), (8, 1, 1, 8, 16, 4), (4, 1, 4, 2, 16, 2),  # large maps
        (4, 1, 2, 4, 16, 4), (4, 1, 2, 4, 16, 2),  # small maps
    )  # fmt: skip
    cost = Cost(2250, (2.7, 0, 0, 8.4, 330, 0, 16, 0, 0, 53, 0, 100, 150), (0, 0, 0, 1, 26, 0.18, 28, 0, 98, 8.1, 1.9))

    def accepts(self, problem: Problem, target: Target) -> bool:
        # Sums of int8 products have to be exact, which halves and quarters of them are not.
        return problem.patches > 0 and problem.constant and problem.floats and problem.channels >= 8

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        group = super().workgroup(tile, target)
        return group._replace(staging_bytes=16 * tile.stages * tile.workers_k * (group.rows + 1))

    def round_cells(self, tile: Tile, group: Workgroup, shared_bytes: int) -> int:
        """The shader transforms its sums back in rounds of exactly four."""
        return 4 if super().round_cells(tile, group, shared_bytes) >= 4 else 0

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        def transformed() -> Array:
            return np.asarray(_FROM_TAPS @ filters.value()).transpose(0, 2, 3, 1)

        products, _, _, channels = filters.shape
        shape = (products, 1, _PLACES, channels, len(filters.columns))
        return self.lay_out((filters, "winograd"), transformed, shape, emitter)

    def column_bytes(self, filters: Filters) -> int:
        products, columns, _, channels = filters.shape
        return super().column_bytes(filters._replace(shape=(products, columns, _PLACES, channels)))

    def walk(self, product: Product) -> tuple[Shape, Window]:
        *outer, height, width, columns = product.result.shape
        patches = (*outer, ceil_div(height, 2), ceil_div(width, 2), columns)
        return patches, Window((4, 4), (2, 2), before=product.window.before)

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        *_, height, width, _ = product.result.shape
        return tile.stages, Late(width), Late(height)

    def costed(self, problem: Problem) -> Problem:
        """The sixteen products count as one, split along the depth."""
        return problem._replace(rows=problem.patches, taps=1, channels=problem.channels * _PLACES)
