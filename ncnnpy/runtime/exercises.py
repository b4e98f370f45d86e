"""For each kernel, a small graph that runs on it in the self-test. Their sizes are odd, to leave ragged edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ncnnpy import cpu
from ncnnpy.arrays import Array
from ncnnpy.graph import build, ops
from ncnnpy.graph.compaction import Kept, rows_above
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node, constant
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.recurrent import Cell, Recurrent, recur
from ncnnpy.graph.tensor import Tensor, attention, rotate
from ncnnpy.raster import Raster, Shot, Viewport


class Exercise(NamedTuple):
    source: Node
    feed: Array | Shot
    result: Node
    want: Array
    read: Callable[[Array], Array] = np.asarray
    """The part of the result that is defined."""


def product(columns: int) -> Exercise:
    """A convolution that every family accepts. Each gets its own number of `columns`, and so its own tile."""
    return _against_cpu((75, 9, 7), lambda x: (_convolved(x, columns) + _noise(columns, 1, 1)).apply(Fn.RELU))


def _noise(*shape: int) -> Tensor:
    return Tensor.of(_values(*shape))


def _values(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def _convolved(x: Tensor, outputs: int, side: int = 3, groups: int = 1) -> Tensor:
    channels = x.shape[0] // groups
    weights = constant(_values(outputs, channels, side, side) / (side * channels**0.5))
    return Tensor(build.conv(x.node, weights, (1, 1), (1, 1), [(side // 2, side // 2)] * 2, groups))


def _against_cpu(
    shape: tuple[int, ...], compute: Callable[[Tensor], Tensor], read: Callable[[Array], Array] = np.asarray
) -> Exercise:
    source, feed = Node(ops.Input("x"), (), (1, *shape), DType.WIDE), _values(*shape)
    result = compute(Tensor(Node(build.COPY, (source,), source.shape, DType.FLOAT))).node
    (want,) = cpu.CpuBackend().compile(Graph((source,), (result,))).run([[feed]])
    return Exercise(source, feed, result, read(want), read)


def _rows(length: int) -> Exercise:
    """Both of the shader's ways: rewriting a row, and reducing it."""
    return _against_cpu((length, 6), lambda x: (x.softmax(0) * x).reduce(Reducer.SUM, [0]))


def _attention(x: Tensor) -> Tensor:
    return Tensor(build.attention(x.node, x.node, x.node, None, 1.0))


def _one_query(x: Tensor) -> Tensor:
    """Enough keys to split them."""
    return attention(x[:, :1].reshape(2, 1, -1), x.reshape(1, -1, 20), x.reshape(1, -1, 20), _noise(1202), 0.5)


def _rotated(x: Tensor) -> Tensor:
    return rotate(x.normalize([2], 1e-5, False) * _noise(16), _noise(5, 1, 8), _noise(5, 2, 8), False)


def _in_blocks(x: Tensor) -> Tensor:
    """Two levels of 4 bits are in each byte."""
    levels, divisors = (8 * _values(296, 19)).astype(np.int8).clip(max=7), 20 + _values(19, 10)
    packed = (levels[0::2] & 15 | levels[1::2] << 4).T.view(np.uint8)
    weights = levels / divisors.T.repeat(32, 0)[:296]
    op = ops.BlockMatrix("exercise", lambda: weights, bits=4, block=32, levels=packed, divisors=divisors)
    return Tensor(build.matmul(x.node, Node(op, (), weights.shape, DType.FLOAT)))


def _vector_products(x: Tensor) -> Tensor:
    """Attention for one query marks the graph as a decoder's."""
    y = _in_blocks(x.normalize([1], 1e-5, False) * _noise(296)).reshape(1, 1, -1)
    return attention(y, y, y, None, 1.0) @ _noise(19, 7)


def _gate(x: Tensor) -> Tensor:
    hidden = (x.reduce(Reducer.MEAN, [1, 2]).reshape(-1) @ _noise(x.shape[0], 9) + _noise(9)).apply(Fn.SWISH)
    return hidden @ _noise(9, 41)


def _resampled(x: Tensor) -> Tensor:
    table = np.array([[(i // 2, 0.75), (i // 2 + 1, 0.25)] for i in range(7)])
    return x.resample(table, table)


def _recurrent(x: Tensor) -> Tensor:
    op = Recurrent(Cell.LSTM, (False,), quantized=False)
    return recur(op, x, _noise(1, 2 * 5), _noise(1, 5, 4 * 5))[0]


def _compacted(x: Tensor) -> Tensor:
    """Scores are 0 or 1, so that no rounding moves one across the threshold."""
    return Tensor(rows_above(x, Tensor.of(_values(x.shape[0], 1) > 0), 0.5))


def _chained(x: Tensor) -> Tensor:
    """Many short levels, which use the same memory again and again."""
    for _ in range(12):
        x = _convolved(x, x.shape[0], groups=x.shape[0]) * 0.25 + x
    return x


def _sampled() -> Exercise:
    """Halving a picture whose pixels were doubled gives those pixels back."""
    pixels = (128 + 127 * _values(5, 7, 3)).astype(np.uint8)
    shot = Shot(Raster.of(pixels.repeat(2, 0).repeat(2, 1)), Viewport((7, 5), (7, 5)))
    source = Node(ops.Input("picture", external=True), (), (1, 1), DType.BYTE)
    result = Node(ops.Sample(), (source,), (1, 3, 5, 7), DType.WIDE)
    return Exercise(source, shot, result, pixels.transpose(2, 0, 1)[None].astype(np.float32))


EXERCISES: dict[str, Callable[[], Exercise]] = {
    "depthwise": lambda: _against_cpu((13, 7, 5), lambda x: _convolved(x, 13, groups=13).apply(Fn.TANH)),
    "separable": lambda: _against_cpu((35, 7, 5), lambda x: _convolved(_convolved(x, 35, groups=35), 19, side=1)),
    "stem": lambda: _against_cpu((3, 9, 7), lambda x: _convolved(x, 21)),
    "separable-staged": lambda: EXERCISES["separable"](),
    "squeeze": lambda: _against_cpu((37, 19, 15), _gate),
    "attention": lambda: _against_cpu((2, 49, 16), _attention),
    "attention_rows": lambda: _against_cpu((2, 601, 20), _one_query),
    "heads": lambda: _against_cpu((3, 5, 16), _rotated),
    "matvec": lambda: _against_cpu((1, 296), _vector_products),
    "unpack": lambda: _against_cpu((5, 296), _in_blocks),
    "reduce": lambda: _rows(3),
    "reduce-shared": lambda: _rows(4101),
    "resample": lambda: _against_cpu((6, 5, 5), _resampled),
    "gather": lambda: _against_cpu((5, 7), lambda x: x.take(Tensor.of([3, 0, 4]), 0)),
    "scan": lambda: _against_cpu((5, 9), lambda x: x.cumsum(1)),
    "recurrent": lambda: _against_cpu((3, 1, 4 * 5), _recurrent),
    "compact": lambda: _against_cpu((601, 3), _compacted, lambda packed: Kept.of(packed[0]).rows),
    "sample": _sampled,
    "relay": lambda: _against_cpu((16, 23, 25), _chained),
}
"""Any other kernel but `map`, which all of these use, is a family of products."""
