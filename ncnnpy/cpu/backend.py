"""Running a whole graph in NumPy."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ncnnpy.arrays import Array, Corner
from ncnnpy.cpu.caches import CpuCaches
from ncnnpy.cpu.primitives import evaluate
from ncnnpy.errors import DeviceError
from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Graph, Node, Shape

_KEPT_BLOCK_BYTES = 31 << 20
"""glibc returns each freed block to the system if it is the largest so far (up to 32 MiB), and faulting the pages
in again takes a fifth of a small network's run. Once a block of this size was freed, it keeps the smaller ones."""


class CpuBackend:
    """The weights of one model, as float32, shared by its plans for as long as any of them lives."""

    precision = "fp32"
    picture_bytes = 0

    def __init__(self) -> None:
        self._constants: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()
        np.empty(_KEPT_BLOCK_BYTES, np.uint8)

    def expand(self, graph: Graph) -> Graph:
        if node := next((node for node in graph.nodes if not node.op.runs_on_host), None):
            raise DeviceError(
                f"layer {node.layers[0]!r} has a GLSL kernel, which cannot run on the CPU: load the model with "
                'device="vulkan", or give the layer as a NumPy function'
            )
        return graph

    def holds(self, array: object) -> bool:
        return isinstance(array, CpuCaches)

    def caches(self, shapes: Mapping[str, Shape], old: CpuCaches | None) -> CpuCaches:
        return CpuCaches(shapes, old)

    def compile(self, graph: Graph, on_device: Collection[int] = ()) -> CpuProgram:
        filters = {node.inputs[1] for node in graph.nodes if isinstance(node.main, ops.Conv)}
        constants = {}
        for node in graph.nodes:
            if isinstance(node.op, ops.Constant):
                constants[node] = self._constant(node.op, channels_last=node in filters)
        return CpuProgram(graph, constants)

    def _constant(self, op: ops.Constant, channels_last: bool) -> Array:
        array = self._constants.get(op.key)
        if array is None:
            array = np.asarray(op.value(), np.float32)
            if channels_last:
                array = np.ascontiguousarray(array.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
            self._constants[op.key] = array
        return array


class CpuProgram:
    dispatches = 0
    device_bytes = 0

    def __init__(self, graph: Graph, constants: dict[Node, Array]) -> None:
        self._graph = graph
        self._constants = constants
        self._steps = [node for node in graph.nodes if node.inputs or isinstance(node.op, ops.Cache)]
        self._last_reader: dict[Node, Node | None] = {x: node for node in self._steps for x in node.inputs}
        self._last_reader.update(dict.fromkeys(graph.outputs))

    def run(self, inputs: Sequence[Sequence[Any]], caches: Any = None) -> list[Array]:
        """`inputs` has the samples of each of the graph's inputs; each result has the batch as its first axis."""
        values = dict(self._constants)
        for node, samples in zip(self._graph.inputs, inputs, strict=True):
            if isinstance(corner := samples[0], Corner):
                values[node] = np.zeros(node.shape, np.float32)
                corner.within(values[node])[...] = corner.array
            else:
                values[node] = np.asarray(samples, np.float32).reshape(node.shape)
        for node in self._steps:
            operands = [values[x] for x in node.inputs]
            if isinstance(node.op, ops.Cache):
                values[node] = caches.arrays[node.op.name]
            elif isinstance(node.op, ops.Append):
                values[node] = caches.append(node.op.name, *operands)
            else:
                values[node] = evaluate(node.op, node.shape, operands)
            for x in node.inputs:
                if self._last_reader[x] is node:
                    values.pop(x, None)
        return [
            np.array(values[x], np.uint8 if x.dtype is DType.BYTE else np.float32, order="C")
            for x in self._graph.outputs
        ]
