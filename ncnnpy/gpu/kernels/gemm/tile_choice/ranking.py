"""The choice of a tile for a product, among those of the families that accept it and that the device can run."""

from __future__ import annotations

from functools import lru_cache

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.families import families_for
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily
from ncnnpy.gpu.kernels.gemm.tile_choice.costs import CORE_REGISTERS, CostModel
from ncnnpy.vk.profiles import Fitted


@lru_cache(maxsize=4096)
def choose_tile(problem: Problem, target: Target) -> Tile:
    return dict(target.stepped + target.tuned).get(problem) or candidates(problem, target)[0]


def candidates(problem: Problem, target: Target) -> list[Tile]:
    """The tiles that the device can run, best first."""
    costs: dict[Tile, float] = {}
    for family in families_for(problem, target):
        model = _cost_model(family, target)
        estimates = zip(model.tiles, model.nanoseconds(problem).tolist(), strict=True)
        costs |= {tile: cost for tile, cost in estimates if family.offers(tile, problem)}
    return sorted(costs, key=costs.__getitem__)


@lru_cache
def _cost_model(family: KernelFamily, target: Target) -> CostModel:
    fitted = next((x for x in target.limits.fitted if x.family == family.name), Fitted(family.name, ()))
    tiles = [Tile(family.name, *numbers) for numbers in dict.fromkeys(family.tiles + fitted.tiles)]
    cost = Cost(*fitted.cost) if fitted.cost else family.cost
    return CostModel(family, [tile for tile in tiles if suits(family, tile, target)], target, cost)


def suits(family: KernelFamily, tile: Tile, target: Target) -> bool:
    group, limits = family.workgroup(tile, target), target.limits
    # Threads that wait for each other only slow a CPU down.
    waits = tile.workers_k > 1 or (group.staging_bytes and not family.uses_matrices)
    if limits.software and (waits or tile.m * tile.n > family.software_units):
        return False
    return (
        group.threads <= limits.invocations
        and group.registers < limits.registers
        and group.registers * group.threads <= CORE_REGISTERS
        and family.round_cells(tile, group, limits.shared_bytes) > 0
    )
