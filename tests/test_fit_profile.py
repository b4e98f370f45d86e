"""The sweep runs on a device, and the fit finds the weights that made-up times were made with."""

from dataclasses import replace

import numpy as np
import pytest

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.family import Cost
from ncnnpy.gpu.kernels.gemm.tile_choice.costs import CostModel
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates
from ncnnpy.runtime.backends import open_backend
from ncnnpy.vk.adapters import Limits
from tools.costs.fitting import fit, slowdown
from tools.costs.sweep import CONVOLUTIONS, Convolution, Timing, sweep, tiles_to_try

TARGET = Target(Limits())
OTHER_GPU = Cost(20000, (30, 0, 5, 9, 900, 0, 0, 0, 0, 0, 0, 0, 300), (0, 0, 40, 1, 90, 0, 0, 0, 400, 0, 0))


def nanoseconds(problem, tile, cost):
    return CostModel(FAMILIES[tile.family], [tile], TARGET, cost).nanoseconds(problem).item()


def test_the_fit_predicts_shapes_that_it_has_not_seen():
    problems = [Problem(1, x.side**2, x.outputs, x.kernel**2, x.inputs, constant=True) for x in CONVOLUTIONS]
    seen, unseen = (
        [Timing(p, tile, nanoseconds(p, tile, OTHER_GPU)) for p in part for tile in tiles_to_try(p, TARGET)]
        for part in (problems[::2], problems[1::2])
    )
    fitted = fit(seen, TARGET)
    costs = {row.family: Cost(*row.cost) for row in fitted}
    predicted = [nanoseconds(x.problem, x.tile, costs[x.tile.family]) for x in unseen]
    assert predicted == pytest.approx([x.nanoseconds for x in unseen], rel=0.05)
    assert slowdown(unseen, Target(replace(TARGET.limits, fitted=fitted))) < 1.02 < slowdown(unseen, TARGET)


def test_a_sweep_times_the_candidates_and_smaller_tiles():
    backend, _ = open_backend("vulkan", "fp32")
    usual = backend.target
    timings = list(sweep(backend, Convolution(9, 8, 12, 3)))
    assert {x.tile for x in timings} > set(candidates(timings[0].problem, usual))
    assert np.all(np.isfinite([x.nanoseconds for x in timings]))
    assert backend.target == usual
