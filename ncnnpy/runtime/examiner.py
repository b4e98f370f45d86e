"""Running kernels on their exercises. Only a launch that meets an untested kernel imports this."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ncnnpy import cpu
from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, PrecisionError
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.graph import passes
from ncnnpy.graph.node import Graph
from ncnnpy.runtime.exercises import EXERCISES, Exercise, product
from ncnnpy.vk.api import DeviceLostError, OutOfMemoryError

_FIRST_COLUMNS = 37
_TOLERANCES = {False: 1e-3, True: 2e-2}
"""As a share of the largest value, by whether floats are stored in fp16."""


class Examiner(GpuBackend):
    """A back end of its own, so that no model's tiles or weights are touched."""

    def failing(self, kernels: Mapping[str, Tile | None]) -> set[str]:
        """Products get the tile that is given. All run in one plan, so that their pipelines compile side by side."""
        if "relay" not in kernels:
            self.target = self.target.doing_without(["relay"])
        exercises = {
            name: EXERCISES[name]() if name in EXERCISES else product(_FIRST_COLUMNS + i)
            for i, name in enumerate(kernels)
        }
        tiles: dict[Problem, Tile] = {}
        for name, exercise in exercises.items():
            if tile := kernels[name]:
                plan = schedule(self._optimised([exercise]), self.target)
                tiles |= {x.problem: tile for x in plan.dispatches if x.problem}
        self.target = replace(self.target, tuned=tuple(tiles.items()))
        try:
            results = self.compile(self._optimised(exercises.values())).run([[x.feed] for x in exercises.values()])
        except (OutOfMemoryError, DeviceLostError):
            raise  # These say nothing of the kernels.
        except (DeviceError, PrecisionError):
            if len(kernels) == 1:
                return set(kernels)
            return {name for name, tile in kernels.items() if self.failing({name: tile})}
        return {name for (name, x), got in zip(exercises.items(), results, strict=True) if not self._agree(x, got)}

    def notices_overflow(self) -> bool:
        exercise = EXERCISES["depthwise"]()
        try:
            self.compile(self._optimised([exercise])).run([[np.asarray(exercise.feed) * 1e6]])
        except PrecisionError:
            return True
        return False

    def _optimised(self, exercises: Collection[Exercise]) -> Graph:
        graph = Graph(tuple(x.source for x in exercises), tuple(x.result for x in exercises))
        for run in passes.pipeline(cpu.evaluate, self.expand):
            graph = run(graph)
        return graph

    def _agree(self, exercise: Exercise, result: Array) -> bool:
        got, want = exercise.read(result), exercise.want
        allowed = _TOLERANCES[self.target.fp16] * np.abs(want).max()
        return got.shape == want.shape and bool(np.abs(got - want).max() <= allowed)
