"""The kernel for matrix units of any shape and arrangement, which it feeds through shared memory."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import ceil_div
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.families.vectors import LoadsVectors, depth_settings, loaded_channels, padded_weights
from ncnnpy.gpu.kernels.gemm.family import Cost, Settings, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product
from ncnnpy.vk.features import MatrixShape

_FEWEST_ROWS = 4
"""A product with fewer only waits for its weights, which the direct kernel reads faster."""


class MatrixStaged(LoadsVectors):
    """A worker is a subgroup, a unit is one matrix of sums, and a stage is one matrix along the depth."""

    name = "matrix-staged"
    shader = "gemm_matrix_staged"
    tiles = (
        (2, 2, 2, 2, 1, 4), (2, 2, 2, 2, 1, 2), (1, 2, 4, 1, 1, 4), (2, 1, 2, 2, 2, 2),  # large maps
        (1, 1, 4, 2, 1, 4), (1, 1, 2, 2, 1, 2), (1, 1, 4, 1, 1, 2),
        (1, 1, 2, 2, 2, 4), (1, 1, 2, 1, 4, 2), (1, 1, 1, 1, 8, 2),  # small maps
        (2, 2, 4, 4, 1, 1),  # small matrices and few registers, as on Arc
    )  # fmt: skip
    cost = Cost(3700, (13, 0, 0, 0, 580, 66, 0, 0, 110, 0, 31, 250, 49), (0, 0, 3, 2, 0, 42, 8.1, 0, 5.3, 0, 1.3))

    def accepts(self, problem: Problem, target: Target) -> bool:
        return bool(target.matrix_shape) and problem.rows >= _FEWEST_ROWS and super().accepts(problem, target)

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        shape, lanes = _shape(target), target.limits.subgroup
        threads = lanes * tile.workers
        rows, columns = shape.m * tile.m * tile.workers_m, shape.n * tile.n * tile.workers_n
        deep = shape.k // ALIGNMENT * tile.stages * tile.workers_k
        sums = ceil_div(tile.m * tile.n * shape.m * shape.n, lanes)
        factors = (shape.m + tile.n * shape.n) * shape.k // lanes
        loads = 7 * ceil_div(rows * deep, threads) + 5 * ceil_div(columns * deep, threads)
        staged = max((rows + columns) * (deep + 1), tile.workers_k * tile.workers_m * shape.m * (columns // 4 + 1))
        return Workgroup(threads, rows, columns, ceil_div(sums, 4), 24 + sums + factors + loads, 16 * staged)

    def round_cells(self, tile: Tile, group: Workgroup, shared_bytes: int) -> int:
        """The sums leave through the memory that staged their factors, a row of matrices at a time."""
        return ceil_div(group.cells, tile.m) if group.staging_bytes <= shared_bytes else 0

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        products, _, taps, _ = filters.shape
        skipped, loaded = loaded_channels(product)
        shape = (products, 1, 1, len(filters.columns), taps * loaded)
        return emitter.packed(
            (filters, self.name, skipped),
            lambda: padded_weights(filters, product).reshape(shape),
            shape,
            Element.FLOAT16,
        )

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        masked = loaded_channels(product)[1] != product.problem.channels
        return tile.stages, *depth_settings(product, masked), *_shape(target), target.limits.subgroup

    def trips(self, problem: Problem, steps_at_once: Array, target: Target) -> Array:
        vectors = problem.taps * ceil_div(problem.channels, ALIGNMENT)
        return np.asarray(np.ceil(vectors * ALIGNMENT / _shape(target).k / steps_at_once))


def _shape(target: Target) -> MatrixShape:
    assert target.matrix_shape
    return target.matrix_shape
