"""Kernels that treat each channel by itself: depthwise convolution, pooling and resampling."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div, items_along, linear_groups, work_items
from ncnnpy.gpu.ir.layout import Element, Layout, round_up
from ncnnpy.gpu.kernels.emitter import THREADS, Emitter, Job, kernel
from ncnnpy.graph import ops
from ncnnpy.graph.node import Node, Shape
from ncnnpy.graph.ops import Pair, Reducer

CHANNELS_LAST = (0, 2, 3, 1)
_FEW_REGISTERS = 80
"""With no more than these, the loads that a long run or a large window has in flight would spill."""


class Window(NamedTuple):
    """Pairs are (down, across)."""

    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    def settings(self, source: Layout, result: Shape) -> tuple[int | Late, ...]:
        """Those of shaders/window.glsl, for tensors whose last axes are (y, x, c)."""
        size, windows = source.shape[-3:-1], result[-3:-1]
        last = [(windows[i] - 1) * self.stride[i] + (self.kernel[i] - 1) * self.dilation[i] for i in (0, 1)]
        padded = any(self.before) or last[0] >= size[0] or last[1] >= size[1]
        return (*(n for pair in self for n in pair[::-1]), padded, Late(size[1]), Late(size[0]))


def picture(node: Node, emitter: Emitter) -> Layout:
    """An (n, c, h, w) operand as (n, h, w, c), copied if its channels are far apart."""
    layout = emitter.operand(node, 1)
    if abs(layout.strides[1]) > 4 and layout.shape[1] > 4:
        layout = emitter.rearranged(layout, 1)
    return layout.transpose(CHANNELS_LAST)


def depthwise(job: Job, emitter: Emitter, window: Window, reducer: Reducer, weights: Layout | None = None) -> None:
    source = picture(job.inputs[0], emitter)
    result, *extras = (x.transpose(CHANNELS_LAST) for x in (job.result, *emitter.extras(job, 1)))
    n, height, width, channels = result.shape
    lines = n * height * ceil_div(channels, 4)
    vectors_per_core = lines * width / emitter.target.limits.cores
    registers = emitter.target.limits.registers
    # Longer runs load less, but only pay once there are threads enough to fill the device.
    run = 4 if vectors_per_core >= 4096 and window.taps <= 25 and channels > 1 and registers > _FEW_REGISTERS else 1
    unrolled_taps = 49 if registers > _FEW_REGISTERS else 9
    # On a small map a large window waits for its loads, and takes a third less time in the smallest workgroups.
    threads = 32 if vectors_per_core < 768 and window.taps >= 25 else THREADS
    extent = (n, height, ceil_div(width, run), channels)
    emitter.add(
        Dispatch(
            "depthwise",
            threads,
            linear_groups(work_items(extent, 4), threads),
            extent,
            result,
            (source, weights),
            tuple(extras),
            job.epilogue,
            settings=(
                *window.settings(source, (height, round_up(width, run), channels)),
                reducer,
                run,
                unrolled_taps,
                Late(width),
            ),
            items=items_along(extent, 4),
            flops=2 * window.taps * result.size if weights else 0,
            note=f"{'conv' if weights else reducer.name.lower()} {window.kernel[1]}x{window.kernel[0]}",
        )
    )


@kernel.register
def _pool(op: ops.Pool, job: Job, emitter: Emitter) -> None:
    depthwise(job, emitter, Window(op.kernel, op.stride, before=op.before), op.reducer)


@kernel.register
def _resample(op: ops.Resample, job: Job, emitter: Emitter) -> None:
    x, rows, columns = job.inputs
    tables = [table.op for table in (rows, columns) if isinstance(table.op, ops.Constant)]
    both = emitter.packed(
        tuple(table.key for table in tables),
        lambda: np.concatenate([table.value().ravel() for table in tables]),
        (rows.size + columns.size,),
        Element.FLOAT32,
    )
    result, *extras = (layout.transpose(CHANNELS_LAST) for layout in (job.result, *emitter.extras(job, 1)))
    emitter.add(
        Dispatch(
            "resample",
            THREADS,
            linear_groups(work_items(result.shape, 4), THREADS),
            result.shape,
            result,
            (picture(x, emitter), both),
            tuple(extras),
            job.epilogue,
            settings=(op.reducer, rows.shape[1], columns.shape[1]),
            items=items_along(result.shape, 4),
        )
    )
