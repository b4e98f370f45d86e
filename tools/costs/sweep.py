"""Timing every tile that a device can run, on the shapes of convolution that networks have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ncnnpy import cpu
from ncnnpy.diagnostics.stopwatch import Stopwatch
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates, suits
from ncnnpy.graph import build, ops, passes
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, constant

_WARM_RUNS, _TIMED_RUNS = 5, 9
_TOLERANCES = {False: 1e-3, True: 2e-2}
"""As a share of the largest value, by whether floats are stored in fp16."""


class Convolution(NamedTuple):
    side: int
    """Of its square result."""
    inputs: int
    outputs: int
    kernel: int


CONVOLUTIONS = [
    *(Convolution(side, 3, outputs, kernel) for side, outputs, kernel in ((112, 32, 3), (112, 64, 7), (320, 16, 3))),
    *(
        Convolution(side, inputs, outputs, kernel)
        for side, usual in ((160, 32), (112, 16), (56, 64), (40, 128), (28, 128), (20, 64), (14, 256), (7, 512))
        for inputs, outputs, kernel in (
            (usual, usual, 3),
            (usual, usual // 2, 3),
            (usual, usual, 1),
            (usual, 4 * usual, 1),
            (4 * usual, usual, 1),
        )
    ),
    *(Convolution(1, inputs, outputs, 1) for inputs, outputs in ((96, 24), (48, 1152), (1280, 1000), (4096, 4096))),
]
"""Stems, the stages of classifiers and detectors, and dense layers."""


class Timing(NamedTuple):
    problem: Problem
    tile: Tile
    nanoseconds: float


class WrongTileError(Exception):
    pass


def tiles_to_try(problem: Problem, target: Target) -> list[Tile]:
    """The candidates, and those with half the rows or half the stages, which may suit a smaller GPU."""
    usual = candidates(problem, target)
    halves = [tile._replace(m=tile.m // 2) for tile in usual if tile.m > 1]
    halves += [tile._replace(stages=tile.stages // 2) for tile in usual if tile.stages > 1]
    return list(dict.fromkeys([*usual, *(x for x in halves if suits(FAMILIES[x.family], x, target))]))


def sweep(backend: GpuBackend, shape: Convolution) -> Iterator[Timing]:
    """Each tile's result is compared with the CPU's. A tile that spills is left out."""
    random, usual = np.random.default_rng(0), backend.target
    graph = _graph(shape, random)
    inputs = [[random.uniform(-1, 1, graph.inputs[0].shape[1:]).astype(np.float32)]]
    [want] = cpu.CpuBackend().compile(graph).run(inputs)
    for run in passes.pipeline(cpu.evaluate, backend.expand):
        graph = run(graph)
    program = backend.compile(graph)
    [problem] = {x.problem for x in program.linked.schedule.dispatches if x.problem}
    for tile in tiles_to_try(problem, usual):
        backend.target = replace(usual, tuned=((problem, tile),))
        try:
            program = backend.compile(graph)
        finally:
            backend.target = usual
        if any(x.problem for x in program.linked.spilling):
            continue
        if not np.abs(program.run(inputs)[0] - want).max() <= _TOLERANCES[usual.fp16] * np.abs(want).max():
            raise WrongTileError(f"{tile.family} {tile} gives a wrong result for {problem}")
        watch, steps = Stopwatch(program.idle[-1]), [step.dispatch.problem == problem for step in program.linked.steps]
        seconds = [watch.each()[steps].sum() for _ in range(_WARM_RUNS + _TIMED_RUNS)]
        yield Timing(problem, tile, 1e9 * float(np.median(seconds[_WARM_RUNS:])))


def _graph(shape: Convolution, random: np.random.Generator) -> Graph:
    """The pooling keeps the product from writing straight to the host, which it does not do inside a network."""
    side, inputs, outputs, kernel = shape
    weights = random.normal(0, (inputs * kernel**2) ** -0.5, (outputs, inputs, kernel, kernel)).astype(np.float32)
    source = Node(ops.Input("x"), (), (1, inputs, side, side), DType.WIDE)
    x = build.conv(build.cast(source, DType.FLOAT), constant(weights), (1, 1), (1, 1), [(kernel // 2,) * 2] * 2, 1)
    return Graph((source,), (build.pool(build.apply(Fn.RELU, x), ops.Reducer.MAX, (1, 1), (1, 1), [(0, 0)] * 2),))
