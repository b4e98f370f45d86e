"""Schedules of test networks for made-up devices."""

from dataclasses import replace

import numpy as np

from ncnnpy.gpu.compile.expansion import expand
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.run.linking import _steps
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.features import MatrixShape
from tests.graph.compiling import optimised


def tensor_cores():
    """How NVIDIA's GPUs spread a 16x16 matrix over 32 lanes."""
    lane, element = np.ogrid[:32, :8]
    pair, low, high = lane % 4 * 2 + element % 2, element // 2 % 2 * 8, element // 4 * 8
    left, right = (lane // 4 + low) * 16 + pair + high, (pair + low) * 16 + lane // 4 + high
    return Fragments.from_probe(np.pad([left, right, left], [(0, 0), (0, 0), (0, 1)], constant_values=8), 16)


DESKTOP = Limits(
    binding_bytes=1 << 31,
    invocations=1024,
    shared_bytes=48 << 10,
    subgroup=32,
    cores=132,
    registers=250,
    matrix_shape=MatrixShape(16, 16, 16),
    relays=True,
)
LAPTOP = Limits(invocations=1024, shared_bytes=32 << 10, subgroup=64, cores=12, registers=250)
TARGETS = {
    "pi-fp32": Target(Limits()),
    "pi-fp16": Target(Limits(), fp16=True),
    "desktop-fp32": Target(DESKTOP),
    "desktop-matrices": Target(DESKTOP, fp16=True, fragments=tensor_cores()),
    "laptop-fp16": Target(LAPTOP, fp16=True, fp16_arithmetic=True),
    "rdna": Target(LAPTOP, fp16=True, matrix_shape=MatrixShape(16, 16, 16)),
    "arc": Target(replace(LAPTOP, subgroup=16, registers=64), fp16=True, matrix_shape=MatrixShape(8, 8, 16)),
}


def expander(target):
    return lambda graph: expand(graph, target)


def scheduled(network, target, batch=1, without=()):
    return schedule(optimised(network, without, expander(target), batch), target)


def with_tile(network, target, tile):
    """`target`, tuned to run each of the network's products on `tile`."""
    return replace(target, tuned=tuple((x.problem, tile) for x in scheduled(network, target).dispatches if x.problem))


def recorded(plan, target):
    """The steps that would go into the command buffer, each with its grid, its pipeline and its barrier."""
    starts = {storage: address.start for storage, address in plan.addresses.items()}
    return _steps(plan, starts | dict.fromkeys(plan.weights, 0), target)
