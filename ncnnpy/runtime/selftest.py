"""Catching a driver that computes wrongly: a small network runs on the device and on the CPU, and the two must agree.

The verdict is kept in the cache, so it is reached once for each device, driver and set of shaders.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from ncnnpy import cpu
from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, PrecisionError
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.graph import build, ops, passes
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, constant
from ncnnpy.shaders import shaders_digest
from ncnnpy.vk.api import DeviceLostError, OutOfMemoryError

_CHANNELS, _SIDE, _HEADS = 32, 7, 2
_TOLERANCES = {False: 1e-3, True: 2e-2}
"""As a share of the largest value, by whether floats are stored in fp16."""
_WORDS = {True: b"passed", False: b"failed"}

_verdicts: dict[Path, bool] = {}
_testing = threading.Lock()


def passes_self_test(backend: GpuBackend) -> bool:
    file = verdict_file(backend)
    with _testing:
        if file not in _verdicts:
            _verdicts[file] = _remembered(file, backend)
        return _verdicts[file]


def verdict_file(backend: GpuBackend) -> Path:
    features = "matrices" if backend.target.uses_matrices else "fp16" if backend.target.fp16 else "fp32"
    return backend.cache / "self-test" / f"{features}-{shaders_digest()[:16]}"


def _remembered(file: Path, backend: GpuBackend) -> bool:
    """A cache that is damaged or cannot be written only costs time."""
    with suppress(OSError):
        if (word := file.read_bytes()) in _WORDS.values():
            return word == _WORDS[True]
    verdict = _agrees_with_cpu(backend)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_WORDS[verdict])
    return verdict


def _agrees_with_cpu(backend: GpuBackend) -> bool:
    random = np.random.default_rng(0)
    graph = optimised = _network(random, matrices=bool(backend.target.fragments))
    x = random.uniform(-1, 1, graph.inputs[0].shape[1:])
    (want,) = cpu.CpuBackend().compile(graph).run([[x]])
    for run in passes.pipeline(cpu.evaluate, backend.expand):
        optimised = run(optimised)
    try:
        program = backend.compile(optimised)
        (got,) = program.run([[x]])
    except (OutOfMemoryError, DeviceLostError):
        raise  # These say nothing of the kernels.
    except (DeviceError, PrecisionError):
        return False
    if not np.abs(got - want).max() <= _TOLERANCES[backend.target.fp16] * np.abs(want).max():
        return False
    try:
        program.run([[x * 1e6]])
    except PrecisionError:
        return True
    return not backend.target.fp16  # An overflow must not go unnoticed.


def _network(random: np.random.Generator, matrices: bool) -> Graph:
    """The kernels that have much to get wrong: convolution, depthwise convolution, the two fused, and attention."""

    def convolved(x: Node, groups: int, side: int = 3) -> Node:
        shape = (_CHANNELS, _CHANNELS // groups, side, side)
        weights: Array = random.normal(0, (side * side * shape[1]) ** -0.5, shape).astype(np.float32)
        return build.conv(x, constant(weights), (1, 1), (1, 1), [(side // 2, side // 2)] * 2, groups)

    source = Node(ops.Input("x"), (), (1, _CHANNELS, _SIDE, _SIDE), DType.WIDE)
    x = convolved(build.cast(source, DType.FLOAT), 1)
    x = convolved(build.apply(Fn.TANH, x), _CHANNELS)
    if matrices:
        x = convolved(convolved(x, _CHANNELS), 1, side=1)
        heads = build.transpose(build.reshape(x, (1, _HEADS, _CHANNELS // _HEADS, _SIDE**2)), (0, 1, 3, 2))
        x = build.attention(heads, heads, heads, None, 1.0)
    return Graph((source,), (x,))
