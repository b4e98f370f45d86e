"""The largest or the mean value of windows over one, two and three axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.build import check_size
from ncnnpy.graph.ops import Pair, Reducer
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.windows import (
    SAME_LOWER,
    SAME_UPPER,
    AxisWindow,
    as_channels,
    halves,
    same,
)
from ncnnpy.layers.params import Flag, Int

T = TypeVar("T")

_REDUCERS = {0: Reducer.MAX, 1: Reducer.MEAN}
_FULL, _VALID = 0, 1
_SAME = {2: SAME_UPPER, 3: SAME_LOWER}
"""The values of `pad_mode`. Full adds to the last pad until the windows cover the input; valid adds nothing."""
_KEEP = -233
"""As an adaptive size: that of the input."""


def _by_pictures(x: Tensor, step: Callable[[Tensor, T, T], Tensor], settings: Sequence[T], neutral: T) -> Tensor:
    """A separable operation over one to three axes, from its 2-D `step`, which takes a setting for each axis."""
    channels = x.shape[0]
    if len(settings) == 1:
        return step(x.reshape(channels, 1, -1), neutral, settings[0]).reshape(channels, -1)
    if len(settings) == 2:
        return step(x, settings[0], settings[1])
    planes = step(x.reshape(-1, *x.shape[2:]), settings[1], settings[2])
    return step(planes.reshape(channels, x.shape[1], -1), settings[0], neutral).reshape(channels, -1, *planes.shape[1:])


def _pool(x: Tensor, down: AxisWindow, across: AxisWindow, *, reducer: Reducer) -> Tensor:
    if down == across == AxisWindow():
        return x
    return x.pool(reducer, (down.kernel, across.kernel), (down.stride, across.stride), (down.pads, across.pads))


def _covering(window: AxisWindow, length: int) -> AxisWindow:
    """With the last pad widened, so that the last window ends where the padded axis does."""
    before, after = window.pads
    return window.padded((before, after + (window.kernel - length - before - after) % window.stride))


class _Counted(NamedTuple):
    """A window whose mean leaves out so many places at the two ends of the padded axis."""

    window: AxisWindow = AxisWindow()
    ignored: Pair = (0, 0)

    def correction(self, length: int) -> Array:
        """For each position of the window, its size over the number of its places that count."""
        window, (head, tail) = self
        starts = np.arange(window.count(length)) * window.stride
        stops = np.minimum(starts + window.kernel, length + sum(window.pads) - tail)
        return np.asarray(window.kernel / np.maximum(stops - np.maximum(starts, head), 1))


def _partial_mean(x: Tensor, *axes: _Counted) -> Tensor:
    inner, windows = x, []
    for axis, (window, ignored) in enumerate(axes, 1):
        # Pixels that are left out become padding.
        before, after = map(max, window.pads, ignored)
        inner = inner.slice(axis, before - window.pads[0], window.pads[1] - after or None)
        windows.append(window.padded((before, after)))
    means = _pool(inner, *windows, reducer=Reducer.MEAN)
    correction = np.outer(*map(_Counted.correction, axes, x.shape[1:]))
    return means if (correction == 1).all() else means * Tensor.of(correction)


def _bins(length: int, count: int) -> Array:
    """The table for `Tensor.resample` that averages `count` bins. A short bin repeats its last tap, with no weight."""
    bins = np.arange(count)[:, None]
    starts, stops = length * bins // count, -(-length * (bins + 1) // count)
    taps = starts + np.arange((stops - starts).max())
    return np.stack([np.minimum(taps, stops - 1), (taps < stops) / (stops - starts)], axis=-1)


@builtin
class Pooling1D(Layer):
    """The maximum or mean of windows along the rows of a (channels, w) blob, of equal bins, or of whole rows."""

    pooling_type = Int(0, choices=_REDUCERS)
    kernel_w = Int(1, least=0)
    stride_w = Int(2, 1, least=0)
    pad_left = Int(3)
    pad_right = Int(14, pad_left)
    global_pooling = Flag(4)
    pad_mode = Int(5, choices=(_FULL, _VALID, *_SAME))
    avgpool_count_include_pad = Flag(6)
    adaptive_pooling = Flag(7)
    out_w = Int(8)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        return (AxisWindow(self.kernel_w, self.stride_w, pads=(self.pad_left, self.pad_right)),)

    @property
    def out_size(self) -> tuple[int, ...]:
        return (self.out_w,)

    @property
    def reducer(self) -> Reducer:
        return _REDUCERS[self.pooling_type]

    def check(self) -> None:
        if self.global_pooling:
            return
        if self.adaptive_pooling:
            if any(n < 1 and n != _KEEP for n in self.out_size):
                raise self.error(f"it cannot pool to a size of {self.out_size}")
        elif any(min(window.kernel, window.stride) < 1 for window in self.windows):
            raise self.error("its kernel and stride must be at least 1")
        elif self.pad_mode not in _SAME and any(min(window.pads) < 0 for window in self.windows):
            raise self.error("its pads cannot be negative")

    def lower(self, x: Tensor) -> Tensor:
        x = as_channels(x, len(self.windows))
        if self.global_pooling:
            return x.reduce(self.reducer, range(1, x.rank)).reshape(-1)
        if self.adaptive_pooling:
            return _by_pictures(x, self._adapt, self.out_size, _KEEP)
        x, windows = self._fit(x)
        if self.reducer is Reducer.MAX or self.avgpool_count_include_pad:
            return _by_pictures(x, partial(_pool, reducer=self.reducer), windows, AxisWindow())
        # With SAME, ncnn leaves out the declared pads and not the real ones. Mostly there are none, so padding counts.
        ignored = [window.pads for window in (self.windows if self.pad_mode in _SAME else windows)]
        return _by_pictures(x, _partial_mean, list(map(_Counted, windows, ignored)), _Counted())

    def _adapt(self, x: Tensor, *size: int) -> Tensor:
        channels, *lengths = x.shape
        counts = [length if n == _KEEP else n for length, n in zip(lengths, size, strict=True)]
        if all(count in (1, length) for count, length in zip(counts, lengths, strict=True)):
            return x.reduce(self.reducer, [axis for axis, count in enumerate(counts, 1) if count == 1])
        check_size(channels, *counts)
        rows, columns = map(_bins, lengths, counts)
        return x.resample(rows, columns, Reducer.MAX if self.reducer is Reducer.MAX else Reducer.SUM)

    def _fit(self, x: Tensor) -> tuple[Tensor, Sequence[AxisWindow]]:
        if self.pad_mode in _SAME:
            return same(x, self.windows, _SAME[self.pad_mode])
        return x, list(map(_covering, self.windows, x.shape[1:])) if self.pad_mode == _FULL else self.windows


@builtin
class Pooling(Pooling1D):
    """The maximum or mean of windows over a picture, of a grid of bins, or of whole channels."""

    kernel_h = Int(11, Pooling1D.kernel_w, least=0)
    stride_h = Int(12, Pooling1D.stride_w, least=0)
    pad_top = Int(13, Pooling1D.pad_left)
    pad_bottom = Int(15, pad_top)
    out_h = Int(18, Pooling1D.out_w)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        return AxisWindow(self.kernel_h, self.stride_h, pads=(self.pad_top, self.pad_bottom)), *super().windows

    @property
    def out_size(self) -> tuple[int, ...]:
        return self.out_h, self.out_w


@builtin
class Pooling3D(Pooling):
    """The maximum or mean of windows through a volume, of a grid of bins, or of whole channels."""

    kernel_d = Int(21, Pooling1D.kernel_w, least=0)
    stride_d = Int(22, Pooling1D.stride_w, least=0)
    pad_front = Int(23, Pooling1D.pad_left)
    pad_behind = Int(16, pad_front)
    out_d = Int(28, Pooling1D.out_w)

    @property
    def windows(self) -> tuple[AxisWindow, ...]:
        return AxisWindow(self.kernel_d, self.stride_d, pads=(self.pad_front, self.pad_behind)), *super().windows

    @property
    def out_size(self) -> tuple[int, ...]:
        return self.out_d, self.out_h, self.out_w


@builtin
class SPP(Layer):
    """A picture pooled to grids of 1x1, 2x2, 4x4 and so on, flattened and joined into one vector."""

    pooling_type = Int(0, choices=_REDUCERS)
    pyramid_height = Int(1, 1, choices=range(1, 9))

    def lower(self, x: Tensor) -> Tensor:
        x = as_channels(x, 2)
        return concat([self._level(x, 1 << level).reshape(-1) for level in range(self.pyramid_height)], 0)

    def _level(self, x: Tensor, bins: int) -> Tensor:
        # The border is zeros for the maximum too, which is not what a pooling's own padding means.
        x = x.pad([halves(-length % bins, SAME_LOWER) for length in x.shape[1:]])
        channels, h, w = x.shape
        return x.reshape(channels, bins, h // bins, bins, w // bins).reduce(_REDUCERS[self.pooling_type], (2, 4))
