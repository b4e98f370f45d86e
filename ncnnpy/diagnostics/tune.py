"""Timing the best few tiles of each matrix product on the device, in place in the whole model.

In place, a product finds the caches as a real run leaves them. Round k gives every product its k-th candidate, so the
number of plans does not grow with the model.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.diagnostics.stopwatch import Inputs, Stopwatch, alternate, medians
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.tile_choice.cache import write_tuned
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates
from ncnnpy.gpu.run.linking import Linked

_TILE_MARGIN = 1.03
_MODEL_MARGIN = 1.01
_PAIRS = 16


class Winner(NamedTuple):
    tile: Tile
    speedup: float
    """Over the cost model's choice, on this product alone."""


@dataclass(frozen=True)
class Tuning:
    problems: int
    winners: Mapping[Problem, Winner]
    """Empty unless the whole model is measurably faster with them."""
    before_seconds: float
    after_seconds: float

    @property
    def gain(self) -> float:
        return self.before_seconds / self.after_seconds


def tune_tiles(backend: GpuBackend, link: Callable[[], Linked], inputs: Inputs, tries: int) -> Tuning:
    """Try `tries` tiles for each product, and save the winners in place of those that it had.

    `link` plans the model anew on `backend`.
    """
    saved = backend.target

    def stopwatch(tiles: Mapping[Problem, Tile]) -> Stopwatch:
        backend.target = replace(saved, tuned=tuple(tiles.items()))
        try:
            return Stopwatch.of(link(), inputs)
        finally:
            backend.target = saved

    baseline = stopwatch({})
    problems = dict.fromkeys(d.problem for d in baseline.linked.schedule.dispatches if d.problem)
    winners = _race(baseline, stopwatch, {problem: candidates(problem, saved)[:tries] for problem in problems})
    tiles = {problem: winner.tile for problem, winner in winners.items()}
    before, after = alternate(baseline.whole, (stopwatch(tiles) if tiles else baseline).whole, at_least=_PAIRS)
    if not (tiles and is_faster(before, after)):
        winners, tiles, after = {}, {}, before

    kept = {problem: tile for problem, tile in saved.tuned if problem not in problems} | tiles
    write_tuned(backend.tuned_path, kept)
    backend.target = replace(saved, tuned=tuple(kept.items()))
    return Tuning(len(problems), winners, float(np.median(before)), float(np.median(after)))


def _race(
    baseline: Stopwatch, stopwatch: Callable[[Mapping[Problem, Tile]], Stopwatch], tiles: Mapping[Problem, list[Tile]]
) -> dict[Problem, Winner]:
    winners: dict[Problem, Winner] = {}
    for rank in range(1, max(map(len, tiles.values()), default=0)):
        rivals = {problem: ranked[rank] for problem, ranked in tiles.items() if rank < len(ranked)}
        trial = stopwatch(rivals)
        usual, tried = map(_by_problem, (baseline, trial), medians(baseline.each, trial.each))
        for problem, tile in rivals.items():
            to_beat = winners[problem].speedup if problem in winners else _TILE_MARGIN
            if usual[problem] > to_beat * tried[problem] > 0:
                winners[problem] = Winner(tile, usual[problem] / tried[problem])
    return winners


def _by_problem(watch: Stopwatch, step_seconds: Array) -> dict[Problem | None, float]:
    seconds: dict[Problem | None, float] = defaultdict(float)
    for step, taken in zip(watch.linked.steps, step_seconds.tolist(), strict=True):
        seconds[step.dispatch.problem] += taken
    return seconds


def is_faster(before: Array, after: Array) -> bool:
    """For times taken in pairs: `after` wins two standard deviations more often than a coin would, and by a margin."""
    wins, pairs = int(np.sum(after < before)), len(before)
    return wins >= pairs / 2 + math.sqrt(pairs) and bool(np.median(before) > _MODEL_MARGIN * np.median(after))
