"""A model, or its part up to a host layer, compiled for one request."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import DType
from ncnnpy.graph.passes import Pass
from ncnnpy.laps import lap
from ncnnpy.layers.base import HostLayer, Layer
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model
from ncnnpy.runtime.backends import Backend
from ncnnpy.runtime.plan import Plan
from ncnnpy.runtime.request import Arrays, Output, Request, blob_of, lower_request


class Segment:
    """The layers up to the first ones that must run on the host, compiled for a device.

    What follows a host layer has shapes that depend on the data, so it is another segment, made when a run reaches it.
    """

    def __init__(self, model: Model, request: Request, backend: Backend, passes: Sequence[Pass]) -> None:
        fed = {form.blob for form in request.forms}
        layers = needed(model, fed, map(blob_of, request.outputs))
        now, self._hosts, later = _divide(layers, fed)

        unready = {top for layer in (*self._hosts, *later) for top in layer.tops} - fed
        self._wanted: list[Output] = [x for x in request.outputs if blob_of(x) not in unready]
        handed_on = (blob for layer in (*self._hosts, *later) for blob in layer.bottoms if blob not in unready)
        self._wanted = list(dict.fromkeys([*self._wanted, *handed_on]))
        self._batch = request.batch

        with _collector_paused():
            graph = lower_request(now, request, self._wanted)
            self._is_int8 = [x.dtype is DType.INT8 for x in graph.outputs]
            for run in passes:
                graph = run(graph)
            self.program = backend.compile(graph)
        self.plan = Plan(tuple(layer.name for layer in layers if layer.on_host), [self.program])

    def run(self, inputs: Sequence[Sequence[Array]]) -> list[Arrays]:
        """For each sample, the outputs that the segment reaches and the blobs that later ones start from."""
        arrays = self.program.run(inputs)
        if any(self._is_int8):
            arrays = [
                array.astype(np.int8) if int8 else array for array, int8 in zip(arrays, self._is_int8, strict=True)
            ]
        results = []
        for i in range(self._batch):
            blobs: Arrays = {key: self._sample(array, i) for key, array in zip(self._wanted, arrays, strict=True)}
            for layer in self._hosts:
                blobs.update(_compute(layer, blobs))
                lap("host layers")
            results.append(blobs)
        return results

    def _sample(self, array: Array, index: int) -> Array:
        if len(array) == self._batch:
            return array[index]  # type: ignore[no-any-return]
        # A constant is the same for every sample; a batch that the model made itself stays an axis.
        return array[0].copy() if len(array) == 1 else array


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


def _compute(layer: HostLayer, blobs: Mapping[str, Array]) -> Arrays:
    inputs = [np.asarray(blobs[blob], np.float32) for blob in layer.bottoms]
    try:
        with np.errstate(all="ignore"):
            results = layer.compute(*inputs)
    except ShapeError as error:
        raise ShapeError(f"{layer} gets {' and '.join(str(x.shape) for x in inputs)}: {error}") from error
    outputs = [results] if isinstance(results, np.ndarray) else results
    if len(outputs) < len(layer.tops):
        raise layer.error(f"it has {len(outputs)} outputs, not {len(layer.tops)}")
    return {top: np.array(array, np.float32) for top, array in zip(layer.tops, outputs, strict=False)}
