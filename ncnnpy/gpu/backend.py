"""One model on one GPU, in one precision."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.compile.expansion import expand
from ncnnpy.gpu.compile.schedule import Schedule, schedule
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.gemm.tile_choice.cache import read_tuned, write_tuned
from ncnnpy.gpu.kernels.gemm.tile_choice.stepping import step_down
from ncnnpy.gpu.kernels.optional import staged_matrix_shape, switched_off
from ncnnpy.gpu.run.arrays import GpuArray
from ncnnpy.gpu.run.caches import GpuCaches
from ncnnpy.gpu.run.context import open_context
from ncnnpy.gpu.run.linking import Linked, allocating
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.gpu.run.weights import WeightStore
from ncnnpy.graph.node import DType, Graph, Shape
from ncnnpy.vk.adapters import Adapter

_MOST_PICTURE_BYTES = 256 << 20
"""Every run in flight keeps room for its largest pictures."""


class GpuBackend:
    def __init__(self, adapter: Adapter, precision: str) -> None:
        limits = adapter.limits
        if precision != "fp32" and not limits.fp16_storage:
            raise DeviceError(f"{adapter.name} cannot store fp16 values; use the precision fp32")
        self.precision = precision
        self.checks_overflow = True
        """Off, a run gives its results even if fp16 overflowed, which shows where that happened."""
        self._context = open_context(adapter)
        usual = Target(limits, precision != "fp32")
        if precision == "fp16":
            with self._context.device.in_use():
                usual = replace(
                    usual,
                    fragments=self._context.fragments,
                    matrix_shape=staged_matrix_shape(limits),
                    fp16_arithmetic="shaderFloat16" in limits.features,
                )
        usual = usual.doing_without(switched_off())
        self.cache = self._context.cache
        self.tuned_path = self.cache / f"tuned-{precision}.json"
        self._stepped_path = self.cache / f"stepped-{precision}.json"
        tuned, stepped = (tuple(read_tuned(path, usual).items()) for path in (self.tuned_path, self._stepped_path))
        self.target = replace(usual, tuned=tuned, stepped=stepped)
        self.picture_bytes = min(limits.binding_bytes, _MOST_PICTURE_BYTES)
        self._store = WeightStore(self._context.device, limits.binding_bytes)

    def expand(self, graph: Graph) -> Graph:
        return expand(graph, self.target)

    def holds(self, array: object) -> bool:
        if isinstance(array, GpuCaches):
            return array.device is self._context.device and array.element is self.target.element(DType.FLOAT)
        return isinstance(array, GpuArray) and array.lease.device is self._context.device

    def caches(self, shapes: Mapping[str, Shape], old: GpuCaches | None) -> GpuCaches:
        if old and old.is_lost:
            raise DeviceError("the device was lost, and the caches with it")
        return GpuCaches(self._context.device, shapes, self.target.element(DType.FLOAT), old)

    def compile(self, graph: Graph, on_device: Collection[int] = ()) -> GpuProgram:
        linked = self.link(schedule(graph, self.target, on_device))
        while smaller := step_down(linked.spilling, self.target):
            self._remember(smaller)
            del linked  # Its weights may be packed for other tiles, and would keep their pages.
            linked = self.link(schedule(graph, self.target, on_device))
        with allocating(self._context.device, linked.schedule):
            return GpuProgram(linked, self.checks_overflow)

    def link(self, plan: Schedule) -> Linked:
        with allocating(self._context.device, plan):
            return Linked(plan, self.target, self._context, self._store)

    def _remember(self, smaller: Target) -> None:
        """Other models may have added to the file since it was read. If it cannot be written, that only costs time."""
        self.target = smaller
        with suppress(DeviceError):
            write_tuned(self._stepped_path, read_tuned(self._stepped_path, smaller) | dict(smaller.stepped))
