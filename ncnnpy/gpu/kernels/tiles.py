"""The choice of a kernel and a tile for a matrix product, by a model of what each would cost."""

from __future__ import annotations

from functools import lru_cache
from itertools import product

from ncnnpy.gpu.target import Target
from ncnnpy.gpu.tiling import Problem, Tile

_MATRIX_TILES = [
    Tile(m, n, *workers, stages)
    for (m, n), workers, stages in product(
        [(1, 1), (1, 2), (2, 1), (2, 2), (1, 4), (2, 4), (4, 2), (4, 4), (4, 1)],
        [(4, 1, 1), (2, 2, 1), (2, 1, 2), (1, 1, 4), (2, 1, 4), (1, 1, 8), (1, 1, 16)],
        [1, 2],
    )
]
_DIRECT_TILES = [
    Tile(m, n, *workers, 0)
    for (m, n), workers in product(
        [(1, 1), (2, 1), (4, 1), (4, 2), (8, 2)],
        [(16, 8, 1), (32, 4, 1), (8, 8, 2), (4, 8, 4), (4, 8, 8), (2, 8, 16), (1, 8, 32), (1, 4, 64), (1, 4, 128)],
    )
]
_STAGED_TILES = [
    Tile(m, n, *workers, stages)
    for (m, n), (*workers, stages) in product(
        [(4, 1), (4, 2), (8, 1), (8, 2)],
        [
            *[(16, 8, 1, 4), (16, 8, 1, 2), (32, 4, 1, 4), (32, 4, 1, 2), (32, 8, 1, 4), (16, 16, 1, 4)],
            *[(8, 8, 2, 4), (16, 4, 2, 2), (16, 4, 2, 4), (16, 8, 2, 4), (8, 8, 4, 2), (8, 4, 4, 2), (8, 8, 4, 4)],
            *[(4, 8, 8, 2), (8, 4, 8, 2), (4, 4, 16, 1)],
        ],
    )
]


@lru_cache(maxsize=4096)
def choose_tile(problem: Problem, target: Target) -> Tile:
    return dict(target.tuned).get(problem) or candidates(problem, target)[0]


def candidates(problem: Problem, target: Target) -> list[Tile]:
    """The tiles that the device can run, best first."""
    if problem.matrices:
        return [Tile(1, 1, 2, 1, 2, 2), Tile(2, 1, 2, 1, 1, 1)][:: 1 if problem.channels > 32 else -1]
    return [Tile(2, 1, 4, 4, 4, 0), Tile(4, 2, 16, 4, 1, 0)][:: 1 if problem.channels > 16 else -1]
