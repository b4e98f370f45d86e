"""A model compiled for one set of input shapes and outputs."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import BatchError
from ncnnpy.graph.node import DType, Graph, Node
from ncnnpy.graph.passes import Pass
from ncnnpy.layers.base import HostLayer, Layer
from ncnnpy.layers.common.axes import MAX_RANK
from ncnnpy.layers.lowering import lower, needed
from ncnnpy.layers.model import Model
from ncnnpy.runtime.backends import Backend
from ncnnpy.runtime.feeds import AsPixels, Form

Output: TypeAlias = "str | AsPixels"
Arrays: TypeAlias = "dict[Any, Array]"


class Request(NamedTuple):
    """What a plan is made for."""

    forms: tuple[Form, ...]
    outputs: tuple[Output, ...]
    batch: int = 1


def blob_of(output: Output) -> str:
    return output if isinstance(output, str) else output.blob


class Plan:
    """The layers up to the first ones that must run on the host, compiled for a device.

    What follows a host layer has shapes that depend on the data, so it is planned when a run reaches it.
    """

    def __init__(self, model: Model, request: Request, backend: Backend, passes: Sequence[Pass]) -> None:
        fed = {form.blob for form in request.forms}
        layers = needed(model, fed, map(blob_of, request.outputs))
        now, self._hosts, later = _segment(layers, fed)
        self.host_layers: tuple[str, ...] = tuple(layer.name for layer in layers if layer.on_host)
        """The names of the layers that are left to the CPU."""

        unready = {top for layer in (*self._hosts, *later) for top in layer.tops} - fed
        self._outputs = request.outputs
        self._later_outputs = [x for x in request.outputs if blob_of(x) in unready]
        self._wanted: list[Output] = [x for x in request.outputs if blob_of(x) not in unready]
        handed_on = (blob for layer in (*self._hosts, *later) for blob in layer.bottoms if blob not in unready)
        self._wanted = list(dict.fromkeys([*self._wanted, *handed_on]))
        self._batch = request.batch

        with _collector_paused():
            graph = lower_request(now, request, self._wanted)
            self._is_int8 = [x.dtype is DType.INT8 for x in graph.outputs]
            for run in passes:
                graph = run(graph)
            self._program = backend.compile(graph)

    @property
    def dispatches(self) -> int:
        """How many kernels one run launches on the device."""
        return self._program.dispatches

    @property
    def device_bytes(self) -> int:
        """The device memory that one run needs, weights included."""
        return self._program.device_bytes

    def __repr__(self) -> str:
        return (
            f"<Plan: {self.dispatches} dispatches, {self.device_bytes:,} bytes, host layers {list(self.host_layers)}>"
        )

    def _run(self, inputs: Sequence[Sequence[Array]], go_on: Callable[[Arrays, list[Any]], Arrays]) -> list[Arrays]:
        """One result for each sample. `go_on` runs the rest of the model from blobs that are known."""
        arrays = self._program.run(inputs)
        if any(self._is_int8):
            arrays = [
                array.astype(np.int8) if int8 else array for array, int8 in zip(arrays, self._is_int8, strict=True)
            ]
        results = []
        for i in range(self._batch):
            blobs = {key: self._sample(array, i) for key, array in zip(self._wanted, arrays, strict=True)}
            results.append(self._finish(blobs, go_on) if self._hosts else blobs)
        return results

    def _sample(self, array: Array, index: int) -> Array:
        if len(array) == self._batch:
            return array[index]  # type: ignore[no-any-return]
        # A constant is the same for every sample; a batch that the model made itself stays an axis.
        return array[0].copy() if len(array) == 1 else array

    def _finish(self, blobs: Arrays, go_on: Callable[[Arrays, list[Any]], Arrays]) -> Arrays:
        for layer in self._hosts:
            blobs.update(_compute(layer, blobs))
        if left := [x for x in self._later_outputs if x not in blobs]:
            blobs.update(go_on({key: array for key, array in blobs.items() if isinstance(key, str)}, left))
        return {key: blobs[key] for key in self._outputs}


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


def _segment(layers: Sequence[Layer], fed: set[str]) -> tuple[list[Layer], list[HostLayer], list[Layer]]:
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


def lower_request(layers: Sequence[Layer], request: Request, wanted: Sequence[Output]) -> Graph:
    """The graph of primitives. Inputs lose a leading axis of length 1 if the layers cannot take them with it."""
    forms = [form.without_leading_one() if len(form.shape) > MAX_RANK else form for form in request.forms]
    try:
        return _lower(layers, forms, request.batch, wanted)
    except ShapeError as error:
        shorter = [form.without_leading_one() for form in forms]
        if shorter == forms or isinstance(error, BatchError):
            raise
        try:
            return _lower(layers, shorter, request.batch, wanted)
        except ShapeError as second:
            raise (second if any(len(form.shape) == MAX_RANK for form in forms) else error) from None


def _lower(layers: Sequence[Layer], forms: Sequence[Form], batch: int, wanted: Sequence[Output]) -> Graph:
    for form in forms:
        if len(form.shape) > MAX_RANK:
            raise ShapeError(f"input {form.blob!r} has the shape {form.shape}; a blob has at most {MAX_RANK} axes")
    lowered = [form.lower(batch) for form in forms]
    fed = {form.blob: blob for form, (_, blob) in zip(forms, lowered, strict=True)}
    blobs = lower(layers, fed, [blob_of(x) for x in wanted])
    if batch > 1 and any(blobs[blob_of(x)].batch not in (1, batch) for x in wanted):
        raise BatchError("the model makes a batch of its own")
    outputs: list[Node] = [blobs[x].node if isinstance(x, str) else x.lower(blobs[x.blob]) for x in wanted]
    return Graph(tuple(source for source, _ in lowered), tuple(outputs))
