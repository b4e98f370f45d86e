"""A product's tensors and its constant weights, in the one form that every family of kernels takes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.layout import Element, Layout, merge_axes, regroup
from ncnnpy.gpu.ir.tile import Problem
from ncnnpy.gpu.kernels.gemm.separable import Separable
from ncnnpy.gpu.kernels.windows import Window
from ncnnpy.graph import ops
from ncnnpy.graph.node import Shape


class Filters(NamedTuple):
    """Constant weights, seen as (products, columns, taps, channels)."""

    source: ops.Constant
    shape: Shape
    axes: Shape
    """The transposition of the constant that makes this a reshape of it."""
    columns: range
    element: Element
    """How the precision has them stored."""

    def value(self) -> Array:
        return self.source.value().transpose(self.axes).reshape(self.shape)[:, self.columns.start : self.columns.stop]

    def by_tap(self, channels: int) -> Array:
        """As (products, taps, channels, columns), with zeros for the channels past its own."""
        values, missing = self.value().transpose(0, 2, 3, 1), channels - self.shape[3]
        return np.pad(values, [(0, 0), (0, 0), (0, missing), (0, 0)]) if missing else values


class Product(NamedTuple):
    """The tensors have the axes (products..., n, y, x, channel)."""

    problem: Problem
    source: Layout
    result: Layout
    extras: list[Layout]
    window: Window
    gate: Layout | None = None
    separable: Separable | None = None
    """If set, the window and the gate are those of its depthwise convolution."""

    def flattened(self) -> Product:
        """With one tap and nothing skipped, pixels are just rows, and the kernel need not take their numbers apart."""
        *outer, n, y, x, channel = range(len(self.result.shape))
        layouts = [self.source, self.result, *self.extras, *filter(None, [self.gate])]
        rows = merge_axes(layouts, [n, y, x]) or [[]]
        if self.window != Window() or self.source.shape[:-1] != self.result.shape[:-1] or len(rows) > 1:
            return self
        source, result, *extras = (regroup(t, [*([i] for i in outer), [], [], *rows, [channel]]) for t in layouts)
        return Product(self.problem, source, result, extras[: len(self.extras)], self.window, self.gate and extras[-1])

    def narrow(self, columns: range) -> Product:
        if len(columns) == self.problem.columns:
            return self
        result, *extras = (x.narrow(-1, columns.start, len(columns)) for x in (self.result, *self.extras))
        return self._replace(problem=self.problem._replace(columns=len(columns)), result=result, extras=extras)
