"""The staged and the Winograd kernel with fp16 products, for devices that have those but no matrix units.

A worker sums the four terms of each of its stages in fp16 (shaders/gemm_factors.glsl), so no tile has more than eight.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import ceil_div
from ncnnpy.gpu.ir.layout import Element, Layout, as_element
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.families.staged import Staged
from ncnnpy.gpu.kernels.gemm.families.winograd import Winograd
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily, Workgroup
from ncnnpy.gpu.kernels.gemm.operands import Filters
from ncnnpy.graph.node import Shape

_FEWEST_ROWS = 16
"""A product with fewer waits for its weights, so it would lose accuracy and gain no time."""


class Packed(KernelFamily):
    """What changes in a portable family when its shader is built with PACKED."""

    packed = True

    def accepts(self, problem: Problem, target: Target) -> bool:
        # Two activations can have a product beyond fp16, as attention's scores do before they are scaled.
        ordinary = problem.constant and problem.floats and not problem.wide and problem.channels >= 8
        return target.fp16_arithmetic and not target.uses_matrices and ordinary and problem.rows >= _FEWEST_ROWS

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        """Factors take half the room, but each cell has its fp16 sums as well, and a step is longer."""
        group = super().workgroup(tile, target)
        return group._replace(
            registers=group.registers + group.cells,
            staging_bytes=group.staging_bytes // 2,
            borrowed_bytes=group.borrowed_bytes // 2 + 8 * tile.workers_k,
        )

    def lay_out(self, key: tuple[Filters, str], make: Callable[[], Array], shape: Shape, emitter: Emitter) -> Layout:
        """In bundles of two channels by four columns, padded with zeros."""
        products, _, taps, channels, columns = shape
        pairs, vectors = ceil_div(channels, 2), ceil_div(columns, 4)
        bundled = (products, 1, taps, pairs, 8 * vectors)

        def bundles() -> Array:
            weights = as_element(make(), Element.FLOAT16)
            weights = np.pad(weights, [(0, 0), (0, 0), (0, channels % 2), (0, -columns % 4)])
            return weights.reshape(products, taps, pairs, 2, vectors, 4).swapaxes(3, 4).reshape(bundled)

        return emitter.packed((key, "bundled"), bundles, bundled, Element.FLOAT16)


class PackedStaged(Packed, Staged):
    name = "staged-fp16"
    tiles = (
        (4, 2, 16, 8, 1, 8), (4, 1, 16, 8, 1, 8), (4, 1, 32, 4, 1, 4), (2, 1, 16, 8, 1, 4),  # large maps
        (4, 1, 8, 8, 2, 8), (4, 1, 4, 8, 4, 8), (2, 1, 8, 8, 4, 4), (4, 1, 8, 4, 4, 4),
        (4, 2, 4, 8, 8, 4), (4, 1, 4, 4, 8, 4), (2, 1, 4, 4, 16, 4),  # small maps
    )  # fmt: skip
    cost = Cost(
        2510,
        (0, 0, 15.4, 0.609, 327, 386, 226, 0, 71.1, 12.2, 0, 0, 0),
        (0, 0.83, 2.85, 0.453, 3.57, 7.29, 24.4, 0, 11.3, 1.12, 0.848),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return super().accepts(problem, target) and Staged.accepts(self, problem, target)


class PackedWinograd(Packed, Winograd):
    name = "winograd-fp16"
    tiles = (
        (4, 2, 1, 8, 16, 8), (8, 1, 1, 8, 16, 4),  # large maps
        (4, 1, 1, 8, 16, 8), (4, 1, 1, 8, 16, 4), (4, 1, 2, 4, 16, 4),  # small maps
    )  # fmt: skip
    cost = Cost(
        3020,
        (0.602, 0, 86.5, 0, 643, 0, 19.6, 0, 0, 0, 0, 0, 0),
        (1.32, 0, 0.804, 1.04, 0, 0, 0, 0, 0, 1.8, 0.4),
    )

    def accepts(self, problem: Problem, target: Target) -> bool:
        return super().accepts(problem, target) and Winograd.accepts(self, problem, target)
