"""Stepping down to a smaller tile, for products whose pipelines spill their registers to memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates, choose_tile


def step_down(spilling: Iterable[Dispatch], target: Target) -> Target | None:
    """The target to plan again for, or None if there is nothing smaller to try. A tile that was timed stays."""
    problems = {dispatch.problem for dispatch in spilling if dispatch.problem}.difference(dict(target.tuned))
    smaller = {problem: tile for problem in sorted(problems) if (tile := _next_smaller(problem, target))}
    return replace(target, stepped=tuple((dict(target.stepped) | smaller).items())) if smaller else None


def _next_smaller(problem: Problem, target: Target) -> Tile | None:
    def size(tile: Tile) -> tuple[int, int]:
        return FAMILIES[tile.family].workgroup(tile, target).registers, tile.stages

    too_large = size(choose_tile(problem, target))
    return next((tile for tile in candidates(problem, target) if size(tile) < too_large), None)
