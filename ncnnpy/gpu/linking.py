"""A schedule made ready to record: its weights uploaded, its pipelines compiled and its numbers encoded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np

from ncnnpy.gpu.context import Context
from ncnnpy.gpu.dispatch import Dispatch
from ncnnpy.gpu.encoding import bound_tensors, encode
from ncnnpy.gpu.layout import Place
from ncnnpy.gpu.schedule import Schedule
from ncnnpy.gpu.target import Target
from ncnnpy.gpu.weights import WeightStore
from ncnnpy.shaders import spirv
from ncnnpy.vk.commands import Bindings, Launch
from ncnnpy.vk.memory import Buffer, Memory
from ncnnpy.vk.pipelines import PUSH_BYTES, Recipe

_SPILL_BYTES = 256


class Step(NamedTuple):
    """One vkCmdDispatch: a whole dispatch, or a part of one whose grid is larger than the device allows."""

    dispatch: Dispatch
    recipe: Recipe
    words: bytes
    groups: tuple[int, int, int]
    after_barrier: bool


class Linked:
    def __init__(self, plan: Schedule, target: Target, context: Context, store: WeightStore) -> None:
        self.schedule = plan
        self.context = context
        # A recipe does not depend on where tensors are, so pipelines compile while the weights are packed.
        starts = {storage: address.start for storage, address in plan.addresses.items()}
        recipes = [step.recipe for step in _steps(plan, starts | dict.fromkeys(plan.weights, 0), target)]
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(context.pipelines.get, recipes)
            self._weights = store.get(plan.weights)
        self._pipelines = compiling.result()
        self.steps = _steps(plan, starts | {storage: place.start for storage, place in self._weights.items()}, target)
        spilled = [step.words[PUSH_BYTES:].ljust(_SPILL_BYTES, b"\0") for step in self.steps if step.words[PUSH_BYTES:]]
        self._spill = Buffer(context.device, _SPILL_BYTES * max(len(spilled), 1), Memory.HOST)
        self._spill.bytes()[: _SPILL_BYTES * len(spilled)] = np.frombuffer(b"".join(spilled), np.uint8)

    @property
    def weight_bytes(self) -> int:
        return sum({place: storage.size for storage, place in self._weights.items()}.values())

    def launches(self, pages: Mapping[Place, Sequence[Buffer]], flag: Buffer) -> list[Launch]:
        buffers = {storage: pages[storage.place][address.page] for storage, address in self.schedule.addresses.items()}
        buffers |= {storage: place.buffer for storage, place in self._weights.items()}
        launches, spilled = [], 0
        for step in self.steps:
            tensors = bound_tensors(step.dispatch)
            storage = (*[buffers[x.storage] if x else flag for x in tensors], flag)
            spills = len(step.words) > PUSH_BYTES
            bindings = Bindings(storage, self._spill, _SPILL_BYTES * spilled * spills)
            spilled += spills
            launches.append(
                Launch(self._pipelines[step.recipe], bindings, step.words[:PUSH_BYTES], step.groups, step.after_barrier)
            )
        return launches


def _steps(plan: Schedule, starts: Mapping, target: Target) -> list[Step]:  # type: ignore[type-arg]
    steps: list[Step] = []
    most = target.limits.groups
    for level in plan.levels:
        barrier = bool(steps)
        for dispatch in level:
            for x, y, z in product(*[range(0, count, most) for count in dispatch.groups]):
                constants, words = encode(dispatch, (x, y, z), starts, target)
                recipe = _recipe(dispatch, constants, target)
                groups = (
                    min(dispatch.groups[0] - x, most),
                    min(dispatch.groups[1] - y, most),
                    min(dispatch.groups[2] - z, most),
                )
                steps.append(
                    Step(
                        dispatch, recipe, np.array(words, np.int32).tobytes().ljust(PUSH_BYTES, b"\0"), groups, barrier
                    )
                )
                barrier = False
    return steps


def _recipe(dispatch: Dispatch, constants: tuple[int, ...], target: Target) -> Recipe:
    matrices = dispatch.uses_matrices
    variant = "rolled" if matrices and target.limits.software else "fp16" if target.fp16 else "fp32"
    return Recipe(spirv(dispatch.shader, variant), constants, full_subgroups=matrices)
