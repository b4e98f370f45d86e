"""What the planner has to know of a kernel for products. Each file in families/ fills this in for one shader."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Late
from ncnnpy.gpu.ir.layout import ALIGNMENT, Layout, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product
from ncnnpy.graph.node import Shape
from ncnnpy.graph.ops import Pair

Settings = tuple[int | Late, ...]
TileTable = tuple[tuple[int, int, int, int, int, int], ...]

_MAX_ROUNDS = 4
"""As in gemm_tile.glsl."""


class Workgroup(NamedTuple):
    """What a tile comes to on a device."""

    threads: int
    rows: int
    columns: int
    cells: int
    """The runs of four columns that a thread sums."""
    registers: int
    """An estimate, for one thread."""
    staging_bytes: int = 0
    """The shared memory that feeds the sums."""
    borrowed_bytes: int = 0
    """More of that, in which the sums are added up afterwards."""
    patch: Pair = (1, 1)
    """The pixels of one row, down and across."""


class Cost(NamedTuple):
    """The nanoseconds of a launch, and of each count in tile_choice/costs.py, in the order there."""

    launch: float
    chain: tuple[float, ...]
    load: tuple[float, ...]


class KernelFamily(ABC):
    """The methods given here suit a kernel whose worker is a thread, and whose unit is one row by four columns."""

    name: str
    shader: str
    tiles: TileTable
    """The numbers of each `Tile`. Of many that were timed, these few come close to the best on every shape."""
    cost: Cost
    exclusive = False
    """If set, what it accepts is not offered to the families after it in the list."""
    uses_matrices = False
    packed = False
    software_units = 4
    """The most units that a worker makes on a software device, where more take longer to compile than they save."""

    # What it accepts.

    @abstractmethod
    def accepts(self, problem: Problem, target: Target) -> bool:
        """The number of columns must not matter, because weights too large for one buffer are cut along them."""

    def readable(self, source: Layout, gated: bool, emitter: Emitter) -> Layout:
        """The left factor or its gate, or a copy if the kernel cannot read it as it is."""
        return source

    # Its tiles.

    def offers(self, tile: Tile, problem: Problem) -> bool:
        return True

    def workgroup(self, tile: Tile, target: Target) -> Workgroup:
        m, n = tile.m, tile.n
        return Workgroup(
            tile.workers, m * tile.workers_m, 4 * n * tile.workers_n, m * n, 24 + 6 * m + 4 * m * n + 8 * n
        )

    def round_cells(self, tile: Tile, group: Workgroup, shared_bytes: int) -> int:
        """How many cells of each thread fit in what is left of shared memory, to be added up over `workers_k`.

        It is 0 if the tile does not fit.
        """
        room = shared_bytes - group.staging_bytes
        if room < max(group.borrowed_bytes, 16):
            return 0
        if tile.workers_k == 1:
            return 1
        cells = min(group.cells, 1 << (room // (16 * group.threads)).bit_length() >> 1)
        return cells if cells * _MAX_ROUNDS >= group.cells else 0

    # Its packing.

    def pack(self, filters: Filters, product: Product, emitter: Emitter) -> Layout:
        """With several taps, the channels of each are padded to whole vectors."""
        products, _, taps, channels = filters.shape
        shape = (products, 1, taps, round_up(channels, 4) if taps > 1 else channels, len(filters.columns))
        return self.lay_out((filters, "plain"), lambda: filters.by_tap(shape[3]), shape, emitter)

    def lay_out(self, key: tuple[Filters, str], make: Callable[[], Array], shape: Shape, emitter: Emitter) -> Layout:
        """As (products, 1, taps, channels, columns), which is also how weights that are not constant arrive."""
        return emitter.packed(key, lambda: make()[:, None], shape, key[0].element, padded=True)

    def column_bytes(self, filters: Filters) -> int:
        """The most that one column takes once it is packed and padded."""
        products, _, taps, channels = filters.shape
        return products * taps * round_up(channels + 2 * ALIGNMENT, 64) * filters.element.size

    # Its settings.

    @abstractmethod
    def settings(self, product: Product, tile: Tile, target: Target) -> Settings:
        """The shader's own SETTINGs, which follow those of gemm.glsl and gemm_tile.glsl."""

    # Its cost.

    def costed(self, problem: Problem) -> Problem:
        """The plain product that is as much work."""
        return problem

    def trips(self, problem: Problem, steps_at_once: Array, target: Target) -> Array:
        """How often a worker goes through the loop over the depth, for each of many tiles."""
        return np.asarray(problem.taps * np.ceil(problem.channels / 4 / steps_at_once))
