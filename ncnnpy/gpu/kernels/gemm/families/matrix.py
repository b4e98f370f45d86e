"""The kernel for matrix units whose arrangement is known (ir/fragments.py). It needs no shared memory to load."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import ceil_div
from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, as_element, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.families.vectors import LoadsVectors, depth_settings, loaded_channels, padded_weights
from ncnnpy.gpu.kernels.gemm.family import Cost, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product

_PLAIN, _IN_ROWS, _TALL, _SEPARABLE, _STEM = range(5)
"""The shader's forms."""


class Matrix(LoadsVectors):
    """A worker is a subgroup, a unit is half a matrix high and one block wide, and a stage is a step in flight."""

    name = "matrix"
    shader = "gemm_matrix"
    form = _PLAIN
    software_units = 4
    tiles: TileTable = (
        (8, 4, 2, 2, 1, 1), (2, 2, 4, 1, 1, 1), (2, 1, 2, 2, 1, 1), (2, 1, 2, 2, 1, 2),
        (2, 1, 4, 1, 1, 1), (4, 2, 1, 2, 2, 2), (4, 2, 1, 1, 4, 2), (2, 2, 1, 1, 4, 1),
        (2, 1, 1, 1, 4, 2), (4, 2, 1, 1, 8, 2), (2, 2, 1, 1, 8, 3), (2, 1, 1, 1, 8, 2),
        (2, 2, 1, 1, 16, 2), (2, 1, 1, 1, 16, 2), (1, 1, 1, 1, 16, 2),
    )  # fmt: skip
    cost = Cost(
        1960,
        (13.6, 10.7, 20, 0, 390, 37.9, 0, 0, 72, 0, 0, 84.7, 13.8),
        (1.99, 0, 1.98, 0.71, 0, 13.1, 4.27, 0, 10.6, 0.81, 0.814),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        if not target.fragments or (problem.in_rows and not target.fragments.right_places):
            return False
        return super().accepts(problem, target)

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        fragments, m, n = _fragments(target), tile.m, tile.n
        return Workgroup(
            threads=fragments.lanes * tile.workers,
            rows=fragments.side // 2 * m * tile.workers_m,
            columns=fragments.block * n * tile.workers_n,
            cells=m * n * (4 // fragments.held),
            registers=24 + 3 * m + 4 * max(m, 2) * n + 4 * tile.stages * (m + 2 * n),
        )

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        fragments = _fragments(emitter.target)
        lines, depth = self.lines_and_depth(product)
        blocks = ceil_div(len(filters.columns), fragments.block)
        shape = (filters.shape[0], 1, 1, blocks, lines * round_up(depth, fragments.step) * fragments.block)

        def by_lane() -> Array:
            weights = self.along_depth(filters, product).reshape(-1, len(filters.columns), lines, depth)
            if lines > 1:
                weights = np.pad(weights, [(0, 0), (0, 0), (0, 0), (0, -depth % fragments.step)])
                weights = weights.reshape(*weights.shape[:3], -1, fragments.step).swapaxes(2, 3)
            return fragments.pack(weights.reshape(*weights.shape[:2], -1)).reshape(shape)

        key = filters, self.name, loaded_channels(product)[0]
        return emitter.packed(key, by_lane, shape, Element.FLOAT16)

    def lines_and_depth(self, product: Product) -> tuple[int, int]:
        """How many lines of the window a step takes, and the depth of each."""
        return 1, product.problem.taps * loaded_channels(product)[1]

    def along_depth(self, filters: Filters, product: Product) -> Array:
        return padded_weights(filters, product)

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        masked = loaded_channels(product)[1] != product.problem.channels
        return tile.stages, *depth_settings(product, masked), _IN_ROWS if product.problem.in_rows else self.form

    def trips(self, problem: Problem, steps_at_once: Array, target: Target) -> Array:
        vectors = problem.taps * ceil_div(problem.channels, ALIGNMENT)
        return np.asarray(np.ceil(vectors / _fragments(target).row_lanes / steps_at_once))


class _Upright(Matrix):
    """A lane's pixels lie one above the other, and are one row."""

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        group = super().workgroup(tile, target)
        pixels = group.cells // tile.n
        return group._replace(rows=group.rows // pixels, patch=(pixels, 1))


class TallMatrix(_Upright):
    """A step takes all three lines of the window, and so loads each pixel once for up to three of its taps."""

    name = "matrix-tall"
    form = _TALL
    exclusive = False
    tiles = (
        (8, 2, 2, 2, 1, 1), (8, 2, 4, 1, 1, 1), (4, 2, 4, 1, 1, 1), (4, 2, 2, 1, 2, 1),
        (4, 1, 2, 1, 2, 1), (8, 2, 1, 2, 4, 1), (4, 2, 1, 1, 4, 1), (4, 2, 1, 2, 4, 1),
        (4, 2, 1, 1, 8, 1), (4, 1, 1, 1, 8, 1), (2, 1, 1, 1, 16, 1),
    )  # fmt: skip
    cost = Cost(
        1750,
        (0, 0, 26.3, 12.1, 353, 10.1, 21.2, 114, 0, 2.92, 0, 0, 40.7),
        (1.15, 1.21, 0, 3.98, 0, 10.1, 0.742, 0, 17.9, 9.54, 0.874),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.stride in (1, 2) and super().accepts(problem, target)

    def offers(self, tile: Tile, problem: Problem) -> bool:
        """A stride of 2 doubles the loads in flight, which the tallest tiles have no registers for."""
        return tile.m * problem.stride <= 8

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        m, n = tile.m, tile.n
        registers = 32 + 4 * max(m, 2) * n + 4 * tile.stages * (m + 2 + 6 * n) + 4 * m
        return super().workgroup(tile, target)._replace(registers=registers)

    def lines_and_depth(self, product: Product) -> tuple[int, int]:
        lines, across = product.window.kernel
        return lines, across * loaded_channels(product)[1]

    def costed(self, problem: Problem) -> Problem:
        return problem._replace(taps=3)


class SeparableMatrix(_Upright):
    """With a depthwise convolution on the way in (../separable.py)."""

    name = "separable"
    form = _SEPARABLE
    tiles = (
        (4, 2, 4, 1, 1, 1), (2, 2, 4, 1, 1, 1), (2, 4, 2, 1, 2, 1), (2, 4, 1, 1, 4, 1),
        (2, 4, 1, 1, 8, 1), (2, 4, 1, 1, 16, 1), (2, 2, 1, 1, 16, 1), (1, 2, 1, 1, 16, 1),
    )  # fmt: skip
    cost = Cost(
        1820,
        (0, 9.18, 0, 0, 435, 27.3, 0, 0, 0, 0, 0, 0, 0),
        (0, 0.82, 2.01, 0, 0, 8.02, 0.727, 0, 41.8, 9.69, 0),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.depthwise_taps > 0 and bool(target.fragments)

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        assert product.separable
        masked = product.problem.channels % _fragments(target).step != 0
        return tile.stages, *depth_settings(product, masked), self.form, *product.separable.settings


class StemMatrix(Matrix):
    """On an input as it was uploaded (../stem.py). A vector is one line of the window in one channel."""

    name = "stem"
    form = _STEM
    tiles = (
        (4, 4, 4, 1, 1, 1), (2, 2, 4, 1, 1, 1), (2, 4, 2, 1, 2, 1), (2, 2, 1, 1, 4, 1),
    )  # fmt: skip
    cost = Cost(
        2510,
        (10.3, 10.7, 0, 0, 594, 0, 0, 0, 0, 4.77, 72.1, 0, 0),
        (3.05, 3.18, 1.48, 3.44, 5.08, 0, 0, 0, 0, 4.92, 0.521),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return problem.stem and bool(target.fragments)

    def readable(self, source: Layout, gated: bool, emitter: Emitter) -> Layout:
        return source

    def lines_and_depth(self, product: Product) -> tuple[int, int]:
        return 1, product.problem.channels * product.window.kernel[0] * ALIGNMENT

    def along_depth(self, filters: Filters, product: Product) -> Array:
        weights = as_element(filters.value(), Element.FLOAT16)
        lines = weights.reshape(len(filters.columns), *product.window.kernel, -1).transpose(0, 3, 1, 2)
        return np.pad(lines, [(0, 0), (0, 0), (0, 0), (0, ALIGNMENT - lines.shape[3])])

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        return tile.stages, *depth_settings(product, masked=False), self.form

    def costed(self, problem: Problem) -> Problem:
        return problem._replace(taps=math.isqrt(problem.taps) * problem.channels, channels=ALIGNMENT)


def _fragments(target: Target) -> Fragments:
    assert target.fragments
    return target.fragments
