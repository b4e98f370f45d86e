"""The least time that a schedule could take, at the rates that the same kernels reach on large made-up problems."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ncnnpy.diagnostics.stopwatch import Stopwatch, medians
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.layout import Layout, Place
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, constant

# The made-up problems are pictures of this many channels and columns, with as many rows as it takes.
_CHANNELS, _COLUMNS = 256, 64
_ENOUGH_SECONDS = 0.002
_MOST_BYTES = 256 << 20
_CHAIN = 200


class Work(NamedTuple):
    """What dispatches must do. Each counts every element that it touches once."""

    flops: int
    memory_bytes: int
    bus_bytes: int
    """Only results count. Inputs cross the bus before the run, unless the device has no mapped memory for them."""

    @classmethod
    def of(cls, dispatches: Iterable[Dispatch]) -> Work:
        flops = memory = bus = 0
        for dispatch in dispatches:
            flops += dispatch.flops
            for layout in {dispatch.result, *dispatch.reads}:
                if layout.storage.place is Place.DOWNLOAD:
                    bus += _bytes(layout)
                else:
                    memory += _bytes(layout)
        return cls(flops, memory, bus)


def _bytes(layout: Layout) -> int:
    distinct = math.prod(n for n, stride in zip(layout.shape, layout.strides, strict=True) if stride)
    return min(distinct, layout.storage.count) * layout.storage.element.size


@dataclass(frozen=True)
class Rates:
    flops_per_second: float
    memory_bytes_per_second: float
    bus_bytes_per_second: float
    dispatch_seconds: float
    """What a dispatch with next to no work costs when it waits for the one before."""

    def seconds(self, work: Work) -> tuple[float, float, float]:
        return (
            work.flops / self.flops_per_second,
            work.memory_bytes / self.memory_bytes_per_second,
            work.bus_bytes / self.bus_bytes_per_second,
        )


class Floor(NamedTuple):
    """In seconds: what each limit would take alone, and the sum over the levels of whichever binds there."""

    arithmetic: float
    memory: float
    transfer: float
    chain: float
    total: float


def floor(schedule: Schedule, rates: Rates) -> Floor:
    levels = np.array([(*rates.seconds(Work.of(level)), rates.dispatch_seconds) for level in schedule.levels])
    arithmetic, memory, transfer, chain = levels.sum(axis=0).tolist()
    return Floor(arithmetic, memory, transfer, chain, float(levels.max(axis=1).sum()))


def measure_rates(backend: GpuBackend) -> Rates:
    short, long = medians(*(_stopwatch(backend, _chain(length)).whole for length in (1, 1 + _CHAIN)))
    return Rates(
        _rate(backend, _convolution, lambda work: work.flops),
        _rate(backend, _copy_on_device, lambda work: work.memory_bytes),
        _rate(backend, _download, lambda work: work.bus_bytes),
        max(float(long - short), 0.0) / _CHAIN,
    )


def _rate(backend: GpuBackend, problem: Callable[[int], Graph], amount: Callable[[Work], int]) -> float:
    """The `amount` a second of the dispatch that has most of it, in a problem grown until it keeps the device busy."""
    most_rows = min(_MOST_BYTES, backend.target.limits.binding_bytes) // (4 * _CHANNELS * _COLUMNS)
    rows = 2
    while True:
        watch = _stopwatch(backend, problem(rows))
        times: dict[Dispatch, float] = {}
        for step, seconds in zip(watch.linked.steps, medians(watch.each)[0], strict=True):
            times[step.dispatch] = times.get(step.dispatch, 0.0) + float(seconds)
        largest = max(times, key=lambda dispatch: amount(Work.of([dispatch])))
        seconds = max(times[largest], 1e-9)
        if seconds >= _ENOUGH_SECONDS or rows == most_rows:
            return amount(Work.of([largest])) / seconds
        rows = min(most_rows, math.ceil(2 * rows * _ENOUGH_SECONDS / seconds))


def _stopwatch(backend: GpuBackend, graph: Graph) -> Stopwatch:
    """No pass runs on the graph, so each of its nodes stays a dispatch."""
    values = np.random.default_rng(0).random((_CHANNELS, 1, _COLUMNS), np.float32)
    shape = graph.inputs[0].shape[1:]
    return Stopwatch.of(backend.compile(graph).linked, [[np.broadcast_to(values[: shape[0]], shape)]])


def _source(channels: int, rows: int) -> Node:
    return Node(ops.Input("data"), (), (1, channels, rows, _COLUMNS), DType.WIDE)


def _stored(x: Node) -> Node:
    return build.cast(build.apply(Fn.ABS, x), DType.FLOAT)


def _graph(source: Node, result: Node) -> Graph:
    """Only one value of the result goes back to the host."""
    return Graph((source,), (build.select(result, [range(1)] * len(result.shape)),))


def _tall(source: Node, rows: int) -> Node:
    return _stored(build.broadcast(_stored(source), (1, _CHANNELS, rows, _COLUMNS)))


def _convolution(rows: int) -> Graph:
    source = _source(_CHANNELS, 1)
    weights = constant(np.random.default_rng(0).uniform(-0.02, 0.02, (_CHANNELS, _CHANNELS, 3, 3)).astype(np.float32))
    return _graph(source, build.conv(_tall(source, rows), weights, (1, 1), (1, 1), [(1, 1), (1, 1)], 1))


def _copy_on_device(rows: int) -> Graph:
    source = _source(_CHANNELS, 1)
    return _graph(source, _stored(_tall(source, rows)))


def _download(rows: int) -> Graph:
    source = _source(_CHANNELS, 1)
    return Graph((source,), (build.apply(Fn.ABS, build.broadcast(source, (1, _CHANNELS, rows, _COLUMNS))),))


def _chain(length: int) -> Graph:
    x = source = _source(1, 1)
    for _ in range(length + 1):
        x = _stored(x)
    return _graph(source, x)
