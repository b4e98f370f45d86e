"""The choice of a tile for a matrix product, by a model of its cost."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ncnnpy.gpu.fragments import Fragments
from ncnnpy.gpu.target import Target


class Problem(NamedTuple):
    products: int
    rows: int
    columns: int
    taps: int
    channels: int
    matrices: bool


class Tile(NamedTuple):
    """A worker is a subgroup on matrix units, and a thread in the portable kernel."""

    m: int
    n: int
    workers_m: int
    workers_n: int
    workers_k: int
    stages: int = 1

    def workgroup(self, fragments: Fragments | None) -> tuple[int, int, int]:
        """Its threads, and the rows and columns that it makes."""
        lanes, rows, columns = (fragments.lanes, fragments.side, fragments.block) if fragments else (1, 1, 4)
        threads = lanes * self.workers_m * self.workers_n * self.workers_k
        return threads, rows * self.m * self.workers_m, columns * self.n * self.workers_n

    def __str__(self) -> str:
        return f"{self.m}x{self.n}/{self.workers_m}x{self.workers_n}x{self.workers_k}/{self.stages}"


@lru_cache(maxsize=4096)
def choose_tile(problem: Problem, target: Target) -> Tile:
    if problem.matrices:
        return Tile(1, 1, 2, 1, 2, 2) if problem.channels > 32 else Tile(2, 1, 2, 1, 1, 1)
    return Tile(2, 1, 4, 4, 4) if problem.channels > 16 else Tile(4, 2, 16, 4, 1)
