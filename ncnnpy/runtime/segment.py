"""A model, or its part up to a host layer, compiled for one request."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.gpu.run.arrays import GpuArray
from ncnnpy.graph.caches import shapes_in
from ncnnpy.graph.node import DType, Node, origin
from ncnnpy.graph.passes import Pass
from ncnnpy.graph.tensor import Tensor
from ncnnpy.laps import lap
from ncnnpy.layers.base import HostLayer, Layer, ScreenedLayer
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model
from ncnnpy.runtime.backends import Backend, Caches
from ncnnpy.runtime.feeds import Step
from ncnnpy.runtime.plan import Footprint, Plan
from ncnnpy.runtime.request import Arrays, Output, Request, all_blobs, blobs_of, lower_request


class Segment:
    """The layers up to the first ones that must run on the host, compiled for a device.

    What follows a host layer has shapes that depend on the data, so it is another segment, made when a run reaches it.
    """

    def __init__(self, model: Model, request: Request, backend: Backend, passes: Sequence[Pass]) -> None:
        fed = request.fed
        layers = needed(model, fed, all_blobs(request.outputs))
        now, self._hosts, later = _divide(layers, fed)

        unready = {top for layer in (*self._hosts, *later) for top in layer.tops} - fed
        ready = [x for x in request.outputs if unready.isdisjoint(blobs_of(x))]
        read: list[Output] = [x for layer in self._hosts for x in operands(layer)]
        read += [blob for layer in later for blob in layer.bottoms]
        read += all_blobs(x for x in request.outputs if x not in ready)
        handed_on = [blob for blob in read if blob not in unready]
        self._wanted: list[Output] = list(dict.fromkeys([*ready, *handed_on]))
        staying = set(self._wanted if request.on_device else request.kept).difference(handed_on)
        on_device = [i for i, x in enumerate(self._wanted) if x in staying]
        self.request, self.backend, self._batch = request, backend, request.batch

        with _collector_paused():
            graph = lower_request(now, request, self._wanted)
            self.cache_shapes = shapes_in(graph) if request.caches else {}
            self._is_int8 = [x.dtype is DType.INT8 for x in graph.outputs]
            for run in passes:
                graph = run(graph)
            self.program = backend.compile(graph, on_device)
        self.footprints = [Footprint.of(self.program)]
        """Its own, and then those of the segments that followed it in the latest run."""
        self.plan = Plan(tuple(layer.name for layer in layers if layer.on_host), self.footprints)

    def run(self, inputs: Sequence[Sequence[Any]], caches: Caches | None = None) -> list[Arrays]:
        """For each sample, the outputs that the segment reaches and the blobs that later ones start from."""
        arrays = self.program.run(inputs, caches)
        results = []
        for i in range(self._batch):
            blobs: Arrays = {
                key: self._sample(array, i, int8)
                for key, array, int8 in zip(self._wanted, arrays, self._is_int8, strict=True)
            }
            for layer in self._hosts:
                blobs.update(_compute(layer, blobs))
                lap("host layers")
            results.append(blobs)
        return results

    def _sample(self, array: Array | GpuArray, index: int, is_int8: bool) -> Any:
        """A constant is the same for every sample. A batch that the model made itself stays an axis."""
        if isinstance(array, GpuArray):
            shape = array.shape[1:] if array.shape[0] == 1 else array.shape
            return GpuArray(array.lease, shape, np.dtype(np.int8) if is_int8 else array.dtype)
        sample = array[index] if len(array) == self._batch else array[0].copy() if len(array) == 1 else array
        return sample.astype(np.int8) if is_int8 else sample


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Planning makes many small objects and no cycles, and searching them for garbage would take a third of it."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def _divide(layers: Sequence[Layer], fed: set[str]) -> tuple[list[Layer], list[HostLayer], list[Layer]]:
    """The layers that wait for no host layer, the host layers that follow from those alone, and the rest."""
    now: list[Layer] = []
    hosts: list[HostLayer] = []
    later: list[Layer] = []
    unready: set[str] = set()
    for layer in layers:
        if not unready.isdisjoint(layer.bottoms):
            later.append(layer)
        elif isinstance(layer, HostLayer) and layer.on_host:
            hosts.append(layer)
        else:
            now.append(layer)
            continue
        unready.update(set(layer.tops) - fed)
    return now, hosts, later


@dataclass(frozen=True)
class _Screening(Step):
    """The device's share of a host layer."""

    layer: ScreenedLayer

    @property
    def blobs(self) -> tuple[str, ...]:
        return tuple(self.layer.bottoms)

    def lower(self, *blobs: Tensor) -> Node:
        with origin(self.layer.name), _blamed(self.layer, blobs):
            return self.layer.screen(*blobs)


def operands(layer: Layer) -> Sequence[Output]:
    """What a layer that lies beyond a segment gets from it."""
    return [_Screening(layer)] if isinstance(layer, ScreenedLayer) else layer.bottoms


@contextmanager
def _blamed(layer: Layer, inputs: Sequence[Tensor | Array]) -> Iterator[None]:
    try:
        yield
    except ShapeError as error:
        raise type(error)(f"{layer} gets {' and '.join(str(x.shape) for x in inputs)}: {error}") from error


def _compute(layer: HostLayer, blobs: Arrays) -> Arrays:
    inputs = [np.asarray(blobs[x], np.float32) for x in operands(layer)]
    with _blamed(layer, inputs), np.errstate(all="ignore"):
        results = layer.compute(*inputs)
    outputs = [results] if isinstance(results, np.ndarray) else results
    if len(outputs) < len(layer.tops):
        raise layer.error(f"it has {len(outputs)} outputs, not {len(layer.tops)}")
    return {top: np.array(array, np.float32) for top, array in zip(layer.tops, outputs, strict=False)}
