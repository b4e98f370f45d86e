"""The size of a matrix product, and a way to divide it among threads."""

from __future__ import annotations

from typing import NamedTuple

from ncnnpy.gpu.ir.fragments import Fragments


class Problem(NamedTuple):
    products: int
    rows: int
    columns: int
    taps: int
    channels: int
    matrices: bool
    depthwise_taps: int = 0
    """Of a depthwise convolution that is worked out on the way in."""
    patches: int = 0
    """Of 2x2 pixels, if the product can be done by Winograd's algorithm."""

    def __str__(self) -> str:
        return f"{'depthwise+' * bool(self.depthwise_taps)}{self.rows}x{self.columns}x{self.taps}*{self.channels}"


class Tile(NamedTuple):
    """Each worker makes m by n units. On matrix units a worker is a subgroup, and otherwise a thread."""

    m: int
    n: int
    workers_m: int
    workers_n: int
    workers_k: int
    stages: int
    """On matrix units, the steps in flight. Otherwise a worker's vectors in shared memory; 0 is the direct kernel."""
    winograd: bool = False
    """If set, a row is a patch, and each of `workers_k` has one place of its window and the whole depth."""

    def shader(self, matrices: bool) -> str:
        if matrices:
            return "gemm_matrix"
        return "gemm_winograd" if self.winograd else "gemm_staged" if self.stages else "gemm_tiled"

    def workgroup(self, fragments: Fragments | None) -> tuple[int, int, int]:
        """Its threads, and the rows and columns that it makes."""
        lanes, rows, columns = (fragments.lanes, fragments.side, fragments.block) if fragments else (1, 1, 4)
        threads = lanes * self.workers_m * self.workers_n * self.workers_k
        return threads, rows * self.m * self.workers_m, columns * self.n * self.workers_n

    def cells(self, fragments: Fragments | None) -> int:
        """The runs of four columns that a thread sums."""
        return self.m * self.n * (8 // fragments.held if fragments else 1)

    def staging_bytes(self, fragments: Fragments | None) -> int:
        """The shared memory that feeds the sums."""
        _, rows, columns = self.workgroup(fragments)
        vectors = rows + 1 if self.winograd else rows + 4 + columns
        return 0 if fragments else 16 * self.stages * self.workers_k * vectors

    def round_cells(self, fragments: Fragments | None, shared_bytes: int) -> int:
        """How many cells of each thread fit in what is left of shared memory, to be added up over `workers_k`."""
        room = (shared_bytes - self.staging_bytes(fragments) - 16) // (16 * self.workgroup(fragments)[0])
        if self.workers_k == 1:
            return int(room >= 0)
        if self.winograd:
            return 4 if room >= 4 else 0
        return min(self.cells(fragments), 1 << room.bit_length() - 1) if room > 0 else 0

    def __str__(self) -> str:
        return f"{self.m}x{self.n}/{self.workers_m}x{self.workers_n}x{self.workers_k}/{self.stages}"
