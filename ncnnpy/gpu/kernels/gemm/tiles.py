"""The choice of a kernel and a tile for a matrix product, from its shape and the device's limits."""

from __future__ import annotations

from functools import lru_cache

from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.costs import Tiles
from ncnnpy.vk.adapters import Limits

# Of some 200 tiles, these few come within a few percent of the best over a sweep of shapes.
# fmt: off
TILES = {
    "gemm_matrix": [
        (4, 4, 4, 1, 1, 1), (2, 2, 4, 1, 1, 2), (1, 2, 4, 1, 1, 1), (1, 1, 2, 2, 1, 1),  # large maps
        (2, 4, 2, 1, 4, 2), (1, 4, 2, 1, 2, 2), (1, 2, 2, 1, 2, 2), (1, 2, 2, 1, 2, 1), (1, 1, 2, 1, 2, 1),
        (4, 1, 2, 1, 2, 1), (4, 1, 1, 1, 4, 1), (4, 1, 1, 1, 4, 2), (4, 1, 1, 1, 8, 1),
        (2, 2, 1, 1, 8, 2), (2, 2, 1, 1, 16, 1), (1, 2, 1, 1, 8, 1), (1, 2, 1, 1, 16, 1),  # small maps
        (1, 1, 1, 1, 8, 2), (1, 1, 1, 1, 16, 2),  # vectors
    ],
    "separable": [
        (1, 2, 4, 1, 1, 1), (1, 4, 4, 1, 1, 1), (1, 2, 2, 1, 2, 1), (1, 4, 2, 1, 2, 1),
        (1, 2, 1, 1, 4, 1), (1, 4, 1, 1, 4, 1), (1, 2, 1, 1, 8, 1), (1, 4, 1, 1, 8, 1), (1, 2, 1, 1, 16, 1),
    ],
    "gemm_staged": [
        (8, 1, 16, 8, 1, 4), (4, 1, 16, 8, 1, 4), (4, 1, 16, 8, 1, 2), (4, 1, 32, 4, 1, 4),  # large maps
        (4, 2, 16, 8, 2, 4), (4, 1, 8, 8, 2, 4), (4, 1, 8, 8, 4, 2), (4, 1, 8, 4, 4, 2),
        (8, 1, 4, 8, 8, 2), (4, 1, 4, 8, 8, 2),  # small maps
    ],
    "gemm_winograd": [
        (8, 2, 1, 8, 16, 4), (16, 1, 1, 8, 16, 2), (8, 1, 1, 8, 16, 4), (4, 1, 4, 2, 16, 2),  # large maps
        (4, 1, 2, 4, 16, 4), (4, 1, 2, 4, 16, 2),  # small maps
    ],
    "gemm_tiled": [
        (8, 2, 16, 8, 1, 0), (4, 1, 32, 4, 1, 0), (1, 1, 16, 8, 1, 0),  # stems
        (4, 1, 1, 8, 32, 0), (2, 1, 1, 8, 32, 0), (1, 1, 2, 8, 16, 0),  # tiny maps
        (1, 1, 1, 4, 64, 0), (1, 1, 1, 4, 128, 0),  # vectors
    ],
}
# fmt: on


@lru_cache(maxsize=4096)
def choose_tile(problem: Problem, target: Target) -> Tile:
    return dict(target.tuned).get(problem) or candidates(problem, target)[0]


def candidates(problem: Problem, target: Target) -> list[Tile]:
    """The tiles that the device can run, best first."""
    costs: dict[Tile, float] = {}
    for shader in _kernels(problem):
        tiles = _runnable(shader, target.limits, target.fragments if problem.matrices else None)
        costs.update(zip(tiles.tiles, tiles.nanoseconds(problem).tolist(), strict=True))
    return sorted(costs, key=costs.__getitem__)


def _kernels(problem: Problem) -> list[str]:
    if problem.matrices:
        return ["separable" if problem.depthwise_taps else "gemm_matrix"]
    if problem.channels < 8:
        return ["gemm_tiled"]
    return ["gemm_tiled", "gemm_staged", "gemm_winograd"] if problem.patches else ["gemm_tiled", "gemm_staged"]


@lru_cache
def _runnable(shader: str, limits: Limits, fragments: Fragments | None) -> Tiles:
    tiles = [Tile._make((*numbers, shader == "gemm_winograd")) for numbers in TILES[shader]]
    if limits.software:
        # Threads that wait for each other only slow a CPU down, and a large tile takes longer to compile than it saves.
        alone = [t for t in tiles if t.workers_k == 1 and not t.staging_bytes(fragments)]
        tiles = [t for t in alone if t.m * t.n <= (2 if fragments else 4)]
    return Tiles("gemm_matrix" if fragments else shader, tiles, limits, fragments)
