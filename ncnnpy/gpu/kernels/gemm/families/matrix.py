"""The kernel for matrix units whose arrangement is known (ir/fragments.py). It needs no shared memory to load."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Late, ceil_div
from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.families.vectors import LoadsVectors, depth_settings, loaded_channels, padded_weights
from ncnnpy.gpu.kernels.gemm.family import Cost, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product


class Matrix(LoadsVectors):
    """A worker is a subgroup, a unit is one matrix high and one block wide, and a stage is a step in flight."""

    name = "matrix"
    shader = "gemm_matrix"
    tiles: TileTable = (
        (4, 4, 4, 1, 1, 1), (2, 2, 4, 1, 1, 2), (1, 2, 4, 1, 1, 1), (1, 1, 2, 2, 1, 1),  # large maps
        (2, 4, 2, 1, 4, 2), (1, 4, 2, 1, 2, 2), (1, 2, 2, 1, 2, 2), (1, 2, 2, 1, 2, 1), (1, 1, 2, 1, 2, 1),
        (4, 1, 2, 1, 2, 1), (4, 1, 1, 1, 4, 1), (4, 1, 1, 1, 4, 2), (4, 1, 1, 1, 8, 1),
        (2, 2, 1, 1, 8, 2), (2, 2, 1, 1, 16, 1), (1, 2, 1, 1, 8, 1), (1, 2, 1, 1, 16, 1),  # small maps
        (1, 1, 1, 1, 8, 2), (1, 1, 1, 1, 16, 2),  # vectors
    )  # fmt: skip
    cost = Cost(
        3210, (0, 47, 23, 0, 220, 60, 0, 0, 310, 100, 10, 130, 22), (0, 4.1, 0, 1.6, 0.69, 16, 4.7, 0, 9.6, 1.3, 1.3)
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return bool(target.fragments) and super().accepts(problem, target)

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        fragments, m, n = _fragments(target), tile.m, tile.n
        return Workgroup(
            threads=fragments.lanes * tile.workers,
            rows=fragments.side * m * tile.workers_m,
            columns=fragments.block * n * tile.workers_n,
            cells=m * n * (8 // fragments.held),
            registers=24 + 6 * m + 8 * m * n + 8 * tile.stages * (m + n),
        )

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        fragments = _fragments(emitter.target)
        products, _, taps, _ = filters.shape
        skipped, loaded = loaded_channels(product)
        blocks = ceil_div(len(filters.columns), fragments.block)
        shape = (products, 1, 1, blocks, round_up(taps * loaded, fragments.step) * fragments.block)

        def by_lane() -> Array:
            return fragments.pack(padded_weights(filters, product)).reshape(shape)

        return emitter.packed((filters, self.name, skipped), by_lane, shape, Element.FLOAT16)

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        _, loaded = loaded_channels(product)
        channels, separable = product.problem.channels, product.separable
        between = tuple(map(Late, (separable.slope, *separable.bounds))) if separable else ()
        masked = channels % _fragments(target).step != 0 if separable else loaded != channels
        return tile.stages, *depth_settings(product, masked), bool(separable), *between

    def trips(self, problem: Problem, steps_at_once: Array, target: Target) -> Array:
        vectors = problem.taps * ceil_div(problem.channels, ALIGNMENT)
        return np.asarray(np.ceil(vectors / _fragments(target).row_lanes / steps_at_once))


class SeparableMatrix(Matrix):
    """The same shader, with a depthwise convolution on the way in (../separable.py)."""

    name = "separable"
    tiles = (
        (1, 2, 4, 1, 1, 1), (1, 4, 4, 1, 1, 1), (1, 2, 2, 1, 2, 1), (1, 4, 2, 1, 2, 1),
        (1, 2, 1, 1, 4, 1), (1, 4, 1, 1, 4, 1), (1, 2, 1, 1, 8, 1), (1, 4, 1, 1, 8, 1), (1, 2, 1, 1, 16, 1),
    )  # fmt: skip

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.depthwise_taps > 0


def _fragments(target: Target) -> Fragments:
    assert target.fragments
    return target.fragments
