"""The recurrent primitive in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.cpu.functions import FUNCTIONS
from ncnnpy.cpu.primitives import primitive
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import Shape
from ncnnpy.graph.recurrent import Cell, Recurrent

_sigmoid = FUNCTIONS[Fn.SIGMOID]


@primitive.register
def _recurrent(op: Recurrent, shape: Shape, x: Array, state: Array, weights: Array, extra: Array | None = None) -> Any:
    batch, steps, directions, _ = x.shape
    width = weights.shape[1]
    outputs = np.empty((batch, steps, directions, width), np.float32)
    last = np.empty_like(state, order="C")
    for d, backward in enumerate(op.backward):
        h, c = state[:, d, :width], state[:, d, width:]
        for t in range(steps)[:: -1 if backward else 1]:
            recurring = (_rounded(h) if op.quantized else h) @ weights[d]
            a, b = (share.reshape(batch, op.cell.gates, -1).swapaxes(0, 1) for share in (x[:, t, d], recurring))
            h, c = _step(op.cell, a, b, h, c, None if extra is None else extra[d])
            outputs[:, t, d] = h
        last[:, d] = np.concatenate([h, c], 1)
    return np.concatenate([outputs.reshape(batch, -1), last.reshape(batch, -1)], 1)


def _step(cell: Cell, a: Array, b: Array, h: Array, c: Array, extra: Array | None) -> tuple[Array, Array]:
    if cell is Cell.RNN:
        return np.tanh(a[0] + b[0]), c
    if cell is Cell.GRU:
        reset, update = _sigmoid(a[:2] + b[:2])
        return (1 - update) * np.tanh(a[2] + reset * (b[2] + extra)) + update * h, c
    admit, keep, show = _sigmoid(a[:3] + b[:3])
    c = keep * c + admit * np.tanh(a[3] + b[3])
    h = show * np.tanh(c)
    return h if extra is None else h @ extra, c


def _rounded(h: Array) -> Any:
    peak = np.abs(h).max(1, keepdims=True)
    scale = np.where(peak, 127 / peak, 1)
    return FUNCTIONS[Fn.QUANTIZE](h * scale) * (1 / scale)
