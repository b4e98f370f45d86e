"""The process in which a chip's driver is loaded. It sends its `Target`, then answers each pipeline with a report."""

from __future__ import annotations

import os
import pickle
import re
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.run.context import open_context
from ncnnpy.runtime.backends import fastest_precision
from ncnnpy.vk.adapters import adapters
from ncnnpy.vk.pipelines import Pipelines, PipelineSpec
from ncnnpy.vk.statistics import CAPTURE_CODE, CAPTURE_STATISTICS, Statistics, read_code, read_statistics

_MATRIX_INSTRUCTION = re.compile(r"\b(v_wmma_|dpas)")


class Report(NamedTuple):
    reported: dict[str, float]
    """By the driver's own names."""
    matrix_instructions: int
    seconds: float
    """Of CPU time."""
    error: str = ""

    @property
    def statistics(self) -> Statistics:
        return Statistics.of(self.reported)


def examine(pipelines: Pipelines, recipe: PipelineSpec) -> Report:
    device, started = pipelines.device.handle, time.process_time()
    try:
        # Only kernels for matrix units ask for full subgroups. Keeping the code costs the others time.
        pipeline = pipelines.create(recipe, CAPTURE_STATISTICS | CAPTURE_CODE * recipe.full_subgroups)
    except DeviceError as error:
        return Report({}, 0, time.process_time() - started, str(error))
    seconds = time.process_time() - started
    code = read_code(device, pipeline) if recipe.full_subgroups else ""
    return Report(read_statistics(device, pipeline), len(_MATRIX_INSTRUCTION.findall(code)), seconds)


def serve(precision: str) -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Drivers print too.
    [adapter] = adapters()
    backend = GpuBackend(adapter, fastest_precision(adapter) if precision == "auto" else precision)
    description = f"{adapter.name}, {adapter.driver}, {backend.precision}"
    answers.write(pickle.dumps((description, adapter.identity, adapter.profile, backend.target)))
    with suppress(EOFError):
        while True:
            answers.write(pickle.dumps(examine(open_context(adapter).pipelines, pickle.load(sys.stdin.buffer))))
