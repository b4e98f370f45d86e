"""A schedule made ready to record: its weights uploaded, its pipelines compiled and its numbers encoded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.gpu.compile.relay import Leg, legs
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.layout import Element, Place, Storage
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.run import watchdog
from ncnnpy.gpu.run.context import Context
from ncnnpy.gpu.run.encoding import LEG_BYTES, bound_tensors, encode
from ncnnpy.gpu.run.weights import Resident, WeightStore
from ncnnpy.shaders import spirv
from ncnnpy.vk.api import OutOfMemoryError
from ncnnpy.vk.commands import Bindings, Launch
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory
from ncnnpy.vk.pipelines import PUSH_BYTES, PipelineSpec
from ncnnpy.vk.user_launch import UserLaunch

_SPILL_BYTES = 256


@contextmanager
def allocating(device: Device, plan: Schedule) -> Iterator[None]:
    """Around making what a schedule needs. If memory runs out, the error says how much that is in all."""
    try:
        with device.in_use():
            yield
    except OutOfMemoryError as error:
        needed = sum(x.size for x in plan.weights) + sum(map(sum, plan.pages.values()))
        raise OutOfMemoryError(
            f"the model needs {needed / 2**20:,.1f} MiB for this input, and {device.adapter.name} has "
            f"{device.adapter.memory_bytes / 2**20:,.0f} MiB in all: {error}"
        ) from error


class LinkedDispatch(NamedTuple):
    """One vkCmdDispatch: a whole dispatch, or a part of one that is too large for the device or for one submit."""

    dispatch: Dispatch
    recipe: PipelineSpec
    words: bytes
    groups: tuple[int, int, int]
    starts_level: bool
    """Whether it is the first of a level that follows another."""
    leg: Leg


class Linked:
    def __init__(self, plan: Schedule, target: Target, context: Context, store: WeightStore) -> None:
        self.schedule = plan
        self.context = context
        self.binding_bytes = target.limits.binding_bytes
        # A recipe does not depend on where tensors are, so pipelines compile while the weights are packed.
        with context.pipelines.compiling(recipe for _, recipe in recipes(plan, target)) as pipelines:
            self._weights = store.get(plan.weights)
        self._pipelines = {recipe: pipeline.result() for recipe, pipeline in pipelines.items()}
        self._starts = _starts(plan) | {storage: place.start for storage, place in self._weights.items()}
        self.steps = _steps(plan, self._starts, target)
        self.last_counter = max((step.leg.own_counter for step in self.steps), default=0)
        works = (watchdog.work(step.dispatch, step.groups) for step in self.steps)
        self.starts_submit = list(watchdog.cuts(works, target.limits))
        spilled = [step.words[PUSH_BYTES:].ljust(_SPILL_BYTES, b"\0") for step in self.steps if step.words[PUSH_BYTES:]]
        self._spill = Buffer(context.device, _SPILL_BYTES * max(len(spilled), 1), Memory.HOST)
        self._spill.bytes()[: _SPILL_BYTES * len(spilled)] = np.frombuffer(b"".join(spilled), np.uint8)

    @property
    def resident(self) -> dict[Resident, int]:
        """The bytes of each of its weights, which other plans may share."""
        return {place: storage.size for storage, place in self._weights.items()}

    @property
    def spilling(self) -> list[Dispatch]:
        """Those for which the driver ran out of registers, as far as it tells."""
        spilling = self.context.pipelines.spilling
        return [step.dispatch for step in self.steps if step.recipe in spilling] if spilling else []

    def launches(self, pages: Mapping[Place, Sequence[Any]], flag: Buffer, relays: bool) -> list[Launch | UserLaunch]:
        """Unless `relays` is set, a barrier stands after every level."""
        buffers = {storage: pages[storage.place][address.page] for storage, address in self.schedule.addresses.items()}
        buffers |= {storage: place.buffer for storage, place in self._weights.items()}
        launches: list[Launch | UserLaunch] = []
        spilled = 0
        for step, starts_submit in zip(self.steps, self.starts_submit, strict=True):
            barrier = step.starts_level and not (relays and step.leg.awaited)
            if call := step.dispatch.user:
                arguments = call.resources(buffers, self._starts), call.pushed, step.groups
                launches.append(UserLaunch(self.context.pipelines, call.recipe, *arguments, barrier, starts_submit))
                continue
            tensors = bound_tensors(step.dispatch)
            storage = (*[buffers[x.storage] if x else flag for x in tensors], flag)
            spills = len(step.words) > PUSH_BYTES
            bindings = Bindings(storage, self._spill, _SPILL_BYTES * spilled * spills)
            spilled += spills
            pipeline, pushed = self._pipelines[step.recipe], step.words[:PUSH_BYTES]
            if self.last_counter and not relays:
                pushed = bytes(LEG_BYTES) + pushed[LEG_BYTES:]
            launches.append(Launch(pipeline, bindings, pushed, step.groups, barrier, starts_submit))
        return launches


def recipes(plan: Schedule, target: Target) -> list[tuple[Dispatch, PipelineSpec]]:
    """The pipelines that a schedule needs, each with a dispatch that runs on it."""
    return [(step.dispatch, step.recipe) for step in _steps(plan, _starts(plan), target)]


def _starts(plan: Schedule) -> dict[Storage, int]:
    """Weights count as being at 0, until they have been uploaded."""
    return {storage: address.start for storage, address in plan.addresses.items()} | dict.fromkeys(plan.weights, 0)


def _steps(plan: Schedule, starts: Mapping, target: Target) -> list[LinkedDispatch]:  # type: ignore[type-arg]
    steps: list[LinkedDispatch] = []
    for level, leg in zip(plan.levels, legs(plan.levels, target), strict=True):
        first = bool(steps)
        for dispatch in level:
            if dispatch.user:  # It cannot be cut into parts: a user's shader takes no first workgroup.
                steps.append(LinkedDispatch(dispatch, dispatch.user.recipe, b"", dispatch.groups, first, leg))
                first = False
                continue
            most = watchdog.largest_part(dispatch, target.limits)
            for x, y, z in product(*map(range, (0, 0, 0), dispatch.groups, most)):
                constants, words = encode(dispatch, (x, y, z), starts, target, leg)
                recipe = _recipe(dispatch, constants, target)
                groups = (
                    min(dispatch.groups[0] - x, most[0]),
                    min(dispatch.groups[1] - y, most[1]),
                    min(dispatch.groups[2] - z, most[2]),
                )
                packed = np.array(words, np.int32).tobytes().ljust(PUSH_BYTES, b"\0")
                steps.append(LinkedDispatch(dispatch, recipe, packed, groups, first, leg))
                first = False
    return steps


def _recipe(dispatch: Dispatch, constants: tuple[int, ...], target: Target) -> PipelineSpec:
    matrices = dispatch.uses_matrices
    # In fp32 too, the copies around a user's kernel may have halves on one side.
    halves = target.fp16 or any(x.storage.element is Element.FLOAT16 for x in (dispatch.result, *dispatch.reads))
    variant = "rolled" if matrices and target.limits.software else "fp16" if halves else "fp32"
    variant = "packed" if dispatch.packed else variant
    return PipelineSpec(spirv(dispatch.shader, variant), constants, full_subgroups=matrices)
