"""Fitting a family's `Cost` to the times of a sweep. gpu/kernels/gemm/tile_choice/costs.py has the formula."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.family import Cost, KernelFamily
from ncnnpy.gpu.kernels.gemm.tile_choice.costs import CostModel
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates
from ncnnpy.vk.profiles import Fitted
from tools.costs.sweep import Timing

_ROUNDS = 300


def fit(timings: Sequence[Timing], target: Target) -> tuple[Fitted, ...]:
    """For each family that was timed: its cost, and the tiles that it lacks and that were fastest for some product."""
    winners = {min(times, key=times.__getitem__) for times in _by_problem(timings).values()}
    found = []
    for name in dict.fromkeys(x.tile.family for x in timings):
        family = FAMILIES[name]
        tiles = sorted(tile[1:] for tile in winners if tile.family == name and tile[1:] not in family.tiles)
        cost = fit_cost(family, [x for x in timings if x.tile.family == name], target)
        found.append(Fitted(name, tuple(tiles), (cost.launch, cost.chain, cost.load)))
    return tuple(found)


def fit_cost(family: KernelFamily, timings: Sequence[Timing], target: Target) -> Cost:
    """Least squares on the logarithm of the time, since a tenth counts alike for a short and for a long product.

    It takes Levenberg-Marquardt steps in the logarithms of the weights, which keeps those positive.
    """
    counts = [CostModel(family, [x.tile], target, family.cost).counts(family.costed(x.problem)) for x in timings]
    chain, load = (np.hstack(part).T for part in zip(*counts, strict=True))
    times, split = np.array([x.nanoseconds for x in timings]), 1 + chain.shape[1]
    terms = np.hstack([np.ones((len(times), 1)), chain, load])

    def errors_and_slopes(weights: Array) -> tuple[Array, Array]:
        parts = terms * weights
        serial, parallel = parts[:, 1:split].sum(1), parts[:, split:].sum(1)
        both = np.hypot(serial, parallel)
        parts[:, 1:split] *= (serial / both)[:, None]
        parts[:, split:] *= (parallel / both)[:, None]
        return np.log((weights[0] + both) / times), parts / (weights[0] + both)[:, None]

    # At the start, each count explains an equal share of the times. One that is always 0 gets no weight.
    shares = (terms / times[:, None]).mean(0) * terms.shape[1]
    weights, damping = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0), 1.0
    for _ in range(_ROUNDS):
        errors, slopes = errors_and_slopes(weights)
        step = np.linalg.solve(slopes.T @ slopes + damping * np.eye(len(weights)), -slopes.T @ errors)
        tried = weights * np.exp(np.clip(step, -1, 1))
        better = np.square(errors_and_slopes(tried)[0]).sum() < np.square(errors).sum()
        weights, damping = (tried, max(damping / 3, 1e-6)) if better else (weights, damping * 3)
    matters = errors_and_slopes(weights)[1].max(0) > 1e-3
    rounded = [float(f"{weight:.3g}") for weight in weights * matters]
    return Cost(rounded[0], tuple(rounded[1:split]), tuple(rounded[split:]))


def slowdown(timings: Sequence[Timing], target: Target) -> float:
    """The time of the tile that `target` chooses, over that of the fastest, as a geometric mean over the products."""
    return statistics.geometric_mean(
        next(times[tile] for tile in candidates(problem, target) if tile in times) / min(times.values())
        for problem, times in _by_problem(timings).items()
    )


def _by_problem(timings: Sequence[Timing]) -> dict[Problem, dict[Tile, float]]:
    times: dict[Problem, dict[Tile, float]] = defaultdict(dict)
    for problem, tile, nanoseconds in timings:
        times[problem][tile] = nanoseconds
    return times
