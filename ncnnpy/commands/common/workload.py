"""What `profile` and `tune` both work on: a model on a Vulkan device, with made-up input or a picture."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.commands.common import options, terminal
from ncnnpy.diagnostics.bench import input_shapes
from ncnnpy.diagnostics.profile import first_segment
from ncnnpy.diagnostics.stopwatch import Inputs
from ncnnpy.errors import DeviceError
from ncnnpy.format.locate import find_param
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.run.linking import Linked
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.net import engine_of
from ncnnpy.settings.known import known_settings, with_catalogue
from ncnnpy.settings.settings import Settings
from ncnnpy.tasks.task_runner import TaskRunner

_FLAGS = (
    click.argument("model"),
    options.size,
    options.pixel,
    options.seed,
    click.option("--device", default="vulkan", show_default=True, metavar="vulkan|vulkan:N", help="The GPU."),
    options.precision,
    options.keep_fp32,
)


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """The arguments of `Workload`."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


class Workload:
    def __init__(self, model: str, seed: int | None, device: str, precision: str, **settings: Any) -> None:
        param = find_param(model)
        self.model = model
        given = Settings(**settings).over(known_settings(param))
        self.net = options.load_net(param, device, precision, seed, given.keep_fp32)
        self.engine = engine_of(self.net)
        if not isinstance(backend := self.engine.planner.backend, GpuBackend):
            raise DeviceError("this command times a Vulkan device's kernels; `ncnnpy bench` times the CPU")
        self.backend = backend
        self.given = given

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return input_shapes(self.net.declared_shapes, with_catalogue(self.given, self.engine.model))

    @cached_property
    def feed(self) -> dict[str, Array]:
        random = np.random.default_rng(0)
        return {name: random.random(shape, np.float32) for name, shape in self.shapes.items()}

    @property
    def inputs(self) -> Inputs:
        return [[array] for array in self.feed.values()]

    def run(self) -> object:
        return self.net.run(self.feed)

    def link(self) -> Linked:
        """Plan anew, for the back end's target as it now is."""
        self.engine.planner.forget()
        program = self.engine.segment(self.feed).program
        assert isinstance(program, GpuProgram)
        return program.linked

    def setup(self) -> dict[str, Any]:
        """For a JSON report."""
        device = {"device": self.net.device.id, "device_name": self.net.device.name, "precision": self.net.precision}
        return {"model": self.model, **device, "inputs": self.shapes}

    def heading(self) -> list[tuple[str, str]]:
        """For a table."""
        inputs = ", ".join(f"{name} {shape}" for name, shape in self.shapes.items())
        return [("device", options.where(self.net)), ("inputs", inputs)]


class PictureWorkload(Workload):
    """The whole way from a file to the answer, as `ncnnpy run` goes it."""

    def __init__(self, picture: Path, **flags: Any) -> None:
        super().__init__(**flags)
        self._picture = picture
        self._tasks = TaskRunner(self.net, note=terminal.note, known=dataclasses.replace(self.given, keep_fp32=None))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of what the model was last fed: for a picture, (h, w, c)."""
        forms = first_segment(self.engine).request.forms
        return {form.blob: form.shape for form in forms if form.blob in self.net.inputs}

    def run(self) -> object:
        return self._tasks.predict(self._picture).to_json()
