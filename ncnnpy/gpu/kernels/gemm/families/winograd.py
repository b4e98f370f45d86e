"""Winograd's method, for devices without matrix units. shaders/gemm_winograd.comp explains it."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.layout import Layout, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Settings, TileTable, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product

_DEEPEST_STEP = 32
"""In channels. The weights are padded with zeros to a multiple of it."""
_POINTS = {2: (0, 1, -1), 4: (0, 0.5**0.5, -(0.5**0.5), 2**0.5, -(2**0.5))}
"""Where the filter is sampled along an axis of so many pixels, besides at infinity."""


def _from_taps(pixels: int) -> Array:
    """G. The shader's B has the sign of the first line."""
    points = _POINTS[pixels]
    lines = [np.array([1, p, p * p]) / np.prod([p - q for q in points if q != p]) for p in points]
    return np.array([abs(lines[0]), *lines[1:], (0, 0, 1)])


class Winograd(KernelFamily):
    """A row is a patch, and each of `workers_k` has one place of its window and the whole depth."""

    name = "winograd"
    shader = "gemm_winograd"
    patch = (2, 2)
    tiles: TileTable = (
        (16, 1, 1, 8, 16, 2), (8, 1, 1, 8, 16, 4), (8, 1, 1, 16, 16, 8), (4, 1, 2, 4, 16, 4),
        (4, 1, 2, 8, 16, 8),
    )  # fmt: skip
    cost = Cost(
        1460,
        (1.42, 0, 223, 5.58, 740, 0, 0, 0, 0, 28.2, 0, 945, 18.8),
        (0, 0, 0, 2.48, 25.1, 31.6, 3.7, 0, 75, 0, 0.297),
    )

    @property
    def places(self) -> int:
        """The values in a transformed filter, or in a patch's window."""
        return (self.patch[0] + 2) * (self.patch[1] + 2)

    def accepts(self, problem: Problem, target: Target) -> bool:
        # Sums of int8 products have to be exact, which halves and quarters of them are not.
        return problem.stride == 1 and problem.constant and problem.floats and problem.channels >= 8

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        group = super().workgroup(tile, target)
        return group._replace(
            registers=22 + self.places + 4 * tile.m + 4 * group.cells + 8 * tile.n,
            borrowed_bytes=16 * tile.workers_k * (tile.stages * group.rows + 1),
            patch=self.patch,
        )

    def round_cells(self, tile: Tile, group: Workgroup, shared_bytes: int) -> int:
        """There has to be a thread for each word of each patch on the way in, and for each line of a cell going out."""
        words = (2 if self.packed else 4) * tile.stages
        if words % 4 or _DEEPEST_STEP % (4 * tile.stages) or words * group.rows > group.threads:
            return 0
        return super().round_cells(tile, group, min(shared_bytes, max(8 * 16 * group.threads, group.borrowed_bytes)))

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        products, channels = filters.shape[0], round_up(filters.shape[3], _DEEPEST_STEP)
        shape = (products, 1, self.places, channels, len(filters.columns))

        def transformed() -> Array:
            taps = filters.by_tap(channels).reshape(products, 9, -1)
            from_taps = np.kron(*map(_from_taps, self.patch)).astype(np.float32)
            return np.asarray(from_taps @ taps).reshape(products, *shape[2:])

        return self.lay_out((filters, f"winograd {self.places}"), transformed, shape, emitter)

    def column_bytes(self, filters: Filters) -> int:
        products, columns, _, channels = filters.shape
        return super().column_bytes(filters._replace(shape=(products, columns, self.places, channels + _DEEPEST_STEP)))

    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        return (tile.stages,)

    def costed(self, problem: Problem) -> Problem:
        """The products of all places count as one, split along the depth."""
        return problem._replace(taps=1, channels=problem.channels * self.places)


class LargeWinograd(Winograd):
    """Its transforms magnify rounding errors too much for weights in fp16."""

    name = "winograd-4x4"
    patch = (4, 4)
    tiles = (
        (8, 2, 1, 8, 36, 4), (4, 2, 1, 8, 36, 8), (8, 1, 1, 4, 36, 4), (8, 1, 1, 8, 36, 8),
    )  # fmt: skip
    cost = Cost(
        777,
        (0, 0, 197, 0, 705, 1020, 31.6, 167, 443, 0, 0, 1090, 77.5),
        (0, 0, 1.1, 2.77, 12.9, 0, 1.1, 0, 0, 4.97, 0.00528),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return super().accepts(problem, target) and not target.fp16
