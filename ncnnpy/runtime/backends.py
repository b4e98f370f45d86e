"""The devices of this machine, and opening a back end on one."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ncnnpy.cpu import CpuBackend
from ncnnpy.errors import DeviceError, InputError
from ncnnpy.graph.node import Graph, Shape
from ncnnpy.runtime.choice import choose, has_loader, plain, usable_adapters
from ncnnpy.vk.adapters import Adapter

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
    """Whether the precision fp16 uses them."""
    memory_bytes: int
    notes: tuple[str, ...] = ()
    """A sentence for each thing that is not used on the device, with the reason."""


class Caches(Protocol):
    """The kv caches of one session."""

    @property
    def shapes(self) -> Mapping[str, Shape]:
        """The (heads, capacity, depth) of each."""

    @property
    def is_lost(self) -> bool: ...

    def copy(self) -> Caches: ...


class Program(Protocol):
    """A graph that a back end has compiled."""

    @property
    def dispatches(self) -> int: ...

    @property
    def device_bytes(self) -> int: ...

    def run(self, inputs: Sequence[Sequence[Any]], caches: Any = None) -> list[Any]:
        """`inputs` has the samples of each of the graph's inputs; each result has the batch as its first axis.

        All are arrays, but for external inputs, and outputs that stay on the device.
        """


class Backend(Protocol):
    @property
    def precision(self) -> str: ...

    @property
    def picture_bytes(self) -> int:
        """How many bytes of pictures one run can take to `ops.Sample`."""

    def expand(self, graph: Graph) -> Graph:
        """The graph without the primitives that the back end has no kernel for."""

    def holds(self, array: object) -> bool:
        """Whether this is a device array, or caches, that a program can read where it is."""

    def caches(self, shapes: Mapping[str, Shape], old: Any) -> Caches:
        """New ones, which start with what the `old` ones hold, if there are any."""

    def compile(self, graph: Graph, on_device: Collection[int] = ()) -> Program:
        """The outputs whose positions are in `on_device` may stay there."""


_CPU = DeviceInfo("cpu", "CPU", "cpu", f"NumPy {np.__version__}", ("fp32",), False, 0)


def devices() -> list[DeviceInfo]:
    """The Vulkan devices, then the CPU."""
    return [*map(_describe, usable_adapters()), _CPU]


def is_auto(choice: str) -> bool:
    return plain(choice) == "auto"


def fastest_precision(adapter: Adapter) -> str:
    """A software device only emulates fp16, which makes it the slower choice there."""
    return "fp16" if adapter.limits.fp16_storage and adapter.kind != "software" else "fp32"


def open_backend(device: str, precision: str) -> tuple[Backend, DeviceInfo]:
    """A back end that has passed its self-test. What fails that is done without, unless it was asked for by name."""
    precision = plain(precision)
    if precision not in ("auto", *PRECISIONS):
        raise InputError(f"the precision must be auto, {', '.join(PRECISIONS)}, not {precision!r}")
    if plain(device) == "cpu" or (is_auto(device) and not has_loader()):
        return CpuBackend(), _CPU
    # Imported before the choice, which may have to wait for a driver that another thread is starting.
    from ncnnpy.runtime.selftest import SelfTested

    adapter = choose(device)
    if adapter is None:
        return CpuBackend(), _CPU
    backend = SelfTested(adapter, fastest_precision(adapter) if precision == "auto" else precision)
    while not backend.passes_basics():
        wrong, again = backend.failure(backend.precision), backend.verdicts.advice
        if backend.target.fp16 and precision == "auto":
            warnings.warn(f"{wrong}, so models run in fp32. {again}", RuntimeWarning, stacklevel=3)
            backend = SelfTested(adapter, "fp32")
        elif not backend.target.fp16 and is_auto(device):
            warnings.warn(f"{wrong}, so models run on the CPU. {again}", RuntimeWarning, stacklevel=3)
            return CpuBackend(), _CPU
        else:
            raise DeviceError(f"{wrong}. {again}")
    return backend, _describe(adapter)


def _describe(adapter: Adapter) -> DeviceInfo:
    from ncnnpy.runtime.unused import notes_on, why_no_matrices

    precisions = PRECISIONS if adapter.limits.fp16_storage else PRECISIONS[:1]
    return DeviceInfo(
        f"vulkan:{adapter.index}",
        adapter.name,
        adapter.kind,
        adapter.driver,
        precisions,
        not why_no_matrices(adapter),
        adapter.memory_bytes,
        notes_on(adapter, precisions),
    )
