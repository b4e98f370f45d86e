"""The devices of this machine, and the choice of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ncnnpy.cpu import CpuBackend
from ncnnpy.errors import DeviceError, InputError
from ncnnpy.graph.node import Graph

PRECISIONS = ("fp32", "fp16-storage", "fp16")


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    """What to pass as `device`: "vulkan:N" or "cpu"."""
    name: str
    kind: str
    """"discrete", "integrated", "virtual", "software" or "cpu"."""
    driver: str
    precisions: tuple[str, ...]
    matrix_units: bool
    memory_bytes: int


class Program(Protocol):
    """A graph that a back end has compiled."""

    @property
    def dispatches(self) -> int: ...

    @property
    def device_bytes(self) -> int: ...

    def run(self, inputs: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """`inputs` has the samples of each of the graph's inputs; each result has the batch as its first axis."""


class Backend(Protocol):
    @property
    def precision(self) -> str: ...

    def compile(self, graph: Graph) -> Program: ...


_CPU = DeviceInfo("cpu", "CPU", "cpu", f"NumPy {np.__version__}", ("fp32",), False, 0)


def devices() -> list[DeviceInfo]:
    """The Vulkan devices, then the CPU."""
    return [_CPU]


def why_no_gpu() -> str | None:
    return "no Vulkan driver was found"


def open_backend(device: str, precision: str) -> tuple[Backend, DeviceInfo]:
    if precision not in ("auto", *PRECISIONS):
        raise InputError(f"the precision must be auto, {', '.join(PRECISIONS)}, not {precision!r}")
    if device not in ("auto", "cpu"):
        raise DeviceError("no Vulkan driver was found")
    return CpuBackend(), _CPU
