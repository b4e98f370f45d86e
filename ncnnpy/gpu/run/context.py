"""One open GPU, with what all models on it share: its pipelines, and what its matrix units look like."""

from __future__ import annotations

import threading
from functools import cached_property
from pathlib import Path

import numpy as np
import platformdirs

from ncnnpy.gpu.ir.fragments import ELEMENTS, Fragments, may_suit
from ncnnpy.shaders import spirv
from ncnnpy.vk.adapters import Adapter
from ncnnpy.vk.commands import Bindings, Commands, Launch
from ncnnpy.vk.device import Device, open_device
from ncnnpy.vk.memory import Buffer, Memory
from ncnnpy.vk.pipelines import STORAGE_BINDINGS, Pipelines, PipelineSpec

_SIDE_CONSTANT = 103

_contexts: dict[int, Context] = {}
_opening = threading.Lock()


def cache_folder(adapter: Adapter) -> Path:
    return platformdirs.user_cache_path("ncnnpy") / "devices" / adapter.identity


def open_context(adapter: Adapter) -> Context:
    """A context whose device was lost is replaced, and is freed with the last model that still refers to it."""
    device = open_device(adapter)
    with _opening, device.in_use():
        if adapter.index not in _contexts or _contexts[adapter.index].device is not device:
            _contexts[adapter.index] = Context(device)
        return _contexts[adapter.index]


class Context:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.cache = cache_folder(device.adapter)
        self.pipelines = Pipelines(device, self.cache / "pipelines")
        self.has_stalled = False
        """Whether a relay has stalled here. That costs a long wait, so every model uses barriers from then on."""

    @cached_property
    def fragments(self) -> Fragments | None:
        """None if the device has no matrix units that the matrix kernel can use."""
        limits = self.device.adapter.limits
        if not (limits.matrix_shape and may_suit(limits)):
            return None
        lanes, side = limits.subgroup, limits.matrix_shape.m
        recipe = PipelineSpec(spirv("probe", "fp16"), (lanes, *[0] * (_SIDE_CONSTANT - 1), side), full_subgroups=True)
        buffer = Buffer(self.device, 4 * 3 * lanes * (ELEMENTS + 1), Memory.HOST)
        bindings = Bindings((buffer,) * STORAGE_BINDINGS, buffer)
        commands = Commands(self.device)
        commands.launch(
            self.pipelines, [Launch(self.pipelines.get([recipe])[recipe], bindings, bytes(128), (1, 1, 1), False)]
        )
        commands.finish().run()
        return Fragments.from_probe(buffer.bytes().view(np.float32).reshape(3, lanes, -1), side)
