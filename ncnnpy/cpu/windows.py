"""Convolution, pooling and resampling in NumPy.

Results are (n, c, h, w) views of channels-last memory, so that a chain of them never transposes anything
and a 1x1 convolution is one BLAS call on its operand as it lies.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ncnnpy.arrays import Array
from ncnnpy.cpu.primitives import primitive
from ncnnpy.graph import ops
from ncnnpy.graph.node import Shape
from ncnnpy.graph.ops import Pair, Reducer

_PATCH_BYTES = 4 << 20
"""Patches are gathered in bands of about this size, which bounds memory and keeps them in the cache."""


def _padded(x: Array, shape: Shape, kernel: Shape, stride: Pair, dilation: Pair, before: Pair, fill: float) -> Array:
    """The picture as (n, h, w, c), with all the border that the windows reach."""
    n, c, h, w = x.shape
    pixels = x.transpose(0, 2, 3, 1)
    rows, columns = ((shape[2 + i] - 1) * stride[i] + (kernel[i] - 1) * dilation[i] + 1 for i in (0, 1))
    if not any(before) and rows <= h and columns <= w and pixels.strides[3] == pixels.itemsize:
        return pixels
    top, left = before
    padded = np.empty((n, max(rows, top + h), max(columns, left + w), c), np.float32)
    padded[:, :top] = padded[:, top + h :] = padded[:, :, :left] = padded[:, :, left + w :] = fill
    if pixels.strides[3] != pixels.itemsize and c <= 4:  # A plane at a time, or NumPy's inner loop would be a pixel.
        for channel in range(c):
            padded[:, top : top + h, left : left + w, channel] = x[:, channel]
    else:
        padded[:, top : top + h, left : left + w] = pixels
    return padded


def _windows(op: ops.Conv, shape: Shape, x: Array, kernel: Shape) -> Array:
    """An (n, oh, ow, kh, kw, c) view of the padded picture."""
    pixels = _padded(x, shape, kernel, op.stride, op.dilation, op.before, 0)
    sn, sy, sx, sc = pixels.strides
    strides = (sn, sy * op.stride[0], sx * op.stride[1], sy * op.dilation[0], sx * op.dilation[1], sc)
    return as_strided(pixels, (len(x), *shape[2:], *kernel, x.shape[1]), strides, writeable=False)


@primitive.register
def _conv(op: ops.Conv, shape: Shape, x: Array, weights: Array, gate: Array | None = None) -> Any:
    x = x if gate is None else x * gate
    n, outputs, height, width = shape
    groups, (_, channels, *kernel) = op.groups, weights.shape
    if op == ops.POINTWISE and kernel == [1, 1] and x.shape[2:] == shape[2:]:
        product = x.transpose(0, 2, 3, 1).reshape(-1, channels) @ weights.reshape(outputs, channels).T
        return product.reshape(n, height, width, outputs).transpose(0, 3, 1, 2)

    windows = _windows(op, shape, x, tuple(kernel))
    if channels == 1 and outputs == groups:
        return _depthwise(windows, np.ascontiguousarray(weights[:, 0].transpose(1, 2, 0))).transpose(0, 3, 1, 2)

    matrices = weights.transpose(0, 2, 3, 1).reshape(groups, outputs // groups, -1).swapaxes(1, 2)
    depth = matrices.shape[1]
    result = np.empty((n, height, width, outputs), np.float32)
    band = max(1, _PATCH_BYTES // (4 * width * depth * groups))
    for sample in range(n):
        for y in range(0, height, band):
            patches = windows[sample, y : y + band].reshape(-1, kernel[0] * kernel[1], groups, channels)
            rows = patches.transpose(2, 0, 1, 3).reshape(groups, -1, depth)
            target = result[sample, y : y + band].reshape(-1, groups, outputs // groups).swapaxes(0, 1)
            np.matmul(rows, matrices, out=target)
    return result.transpose(0, 3, 1, 2)


def _depthwise(windows: Array, taps: Array) -> Any:
    n, height, width, *kernel, channels = windows.shape
    if windows.strides[2] != channels * windows.itemsize:
        return np.einsum("nyxijc,ijc->nyxc", windows, taps)
    # Where windows are one pixel apart, a tap meets a whole row as one run, and the inner loop can be that long.
    rows = windows.transpose(0, 1, 3, 4, 2, 5).reshape(n, height, *kernel, -1)
    return np.einsum("nyijk,ijk->nyk", rows, np.tile(taps, width)).reshape(n, height, width, channels)


@primitive.register
def _pool(op: ops.Pool, shape: Shape, x: Array) -> Any:
    """Down the columns and then along the rows, which takes kh + kw passes and not their product."""
    largest = op.reducer is Reducer.MAX
    combine = np.maximum if largest else np.add
    x = np.square(x, dtype=np.float32) if op.reducer is Reducer.SUM_OF_SQUARES else x
    pixels = _padded(x, shape, op.kernel, op.stride, (1, 1), op.before, float(np.finfo("f4").min) if largest else 0)
    for axis, taps, step, length in zip((1, 2), op.kernel, op.stride, shape[2:], strict=True):
        lines = pixels.swapaxes(0, axis)
        pixels = reduce(combine, (lines[tap::step][:length] for tap in range(taps))).swapaxes(0, axis)
    return (pixels / (op.kernel[0] * op.kernel[1]) if op.reducer is Reducer.MEAN else pixels).transpose(0, 3, 1, 2)


@primitive.register
def _resample(op: ops.Resample, shape: Shape, x: Array, rows: Array, columns: Array) -> Any:
    def along(pixels: Array, axis: int, table: Array) -> Any:
        taps = [(pixels.take(tap[:, 0].astype(np.intp), axis), tap[:, 1]) for tap in table.swapaxes(0, 1)]
        if op.reducer is Reducer.MAX:
            return reduce(np.maximum, (values for values, _ in taps))
        return reduce(np.add, (values * weight.reshape(-1, *(1,) * (3 - axis)) for values, weight in taps))

    return along(along(x.transpose(0, 2, 3, 1), 2, columns), 1, rows).transpose(0, 3, 1, 2)
