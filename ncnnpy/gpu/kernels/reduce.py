"""Reductions, softmax and normalisation, all on reduce.comp."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div, linear_groups
from ncnnpy.gpu.ir.layout import merge_axes, regroup
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.graph import ops
from ncnnpy.rounding import power_of_two
from ncnnpy.vk.adapters import Limits

_SOFTMAX, _NORMALIZE = 6, 7
_LONG_FOR_ONE = 4096


@dataclass(frozen=True)
class Spread(ops.Reduce):
    """The sum of the squares of each row less its mean."""

    reducer: ops.Reducer = ops.Reducer.SUM_OF_SQUARES


@kernel.register
def _reduce(op: ops.Reduce, job: Job, emitter: Emitter) -> None:
    axes = [axis for axis, n in enumerate(job.result.shape) if n < job.inputs[0].shape[axis]]
    _rows(job, emitter, axes, op.reducer, op.reducer.name.lower(), centred=isinstance(op, Spread))


@kernel.register
def _softmax(op: ops.Softmax, job: Job, emitter: Emitter) -> None:
    _rows(job, emitter, [op.axis], _SOFTMAX, "softmax")


@kernel.register
def _normalize(op: ops.Normalize, job: Job, emitter: Emitter) -> None:
    _rows(job, emitter, op.axes, _NORMALIZE, "normalize", op.eps, op.centre)


def _rows(
    job: Job, emitter: Emitter, axes: Collection[int], mode: int, note: str, eps: float = 0.0, centred: bool = False
) -> None:
    source = emitter.layouts[job.inputs[0]]
    layouts = [source, job.result, *emitter.extras(job, source.inner)]
    order = sorted(range(len(source.shape)), key=lambda axis: (axis == source.inner, -abs(source.strides[axis])))
    kept = merge_axes(layouts, [axis for axis in order if axis not in axes])
    reduced = merge_axes(layouts, [axis for axis in order if axis in axes])
    along = source.inner in axes
    last = ((reduced if along else kept) or [[]]).pop()
    if len(kept) > 4 or len(reduced) > 3:
        raise DeviceError(f"{', '.join(emitter.layers)}: a {note} of {source.shape} has too many axes for the GPU")
    groups = [*kept, *[[]] * (3 - len(reduced)), *reduced, last]
    source, result, *extras = (regroup(x, groups) for x in layouts)

    vectors = ceil_div(source.shape[-1], 4)
    rows = math.prod(source.shape[:-4]) * (1 if along else vectors)
    items = math.prod(source.shape[-4:-1]) * (vectors if along else 1)
    alone = "reduce-shared" in emitter.target.without
    lanes, threads = (1, 64) if alone else _share(rows, items, along, emitter.target.limits)
    each = ceil_div(items, lanes)
    most = (
        1 if emitter.target.limits.software else 8 if mode < _SOFTMAX else 4
    )  # a CPU hides no latency by loading ahead
    batch = min(power_of_two(each), most)
    fan = 1 << lanes.bit_length() // 2 if lanes > 16 else 1
    emitter.add(
        Dispatch(
            "reduce",
            threads,
            linear_groups(rows, threads // lanes),
            source.shape,
            result,
            (source,),
            tuple(extras),
            job.epilogue,
            settings=(mode, along, lanes, fan, batch, each <= batch, Late(eps), threads, centred),
            family="reduce-shared" if lanes > 1 else "",
            note=f"{note} {lanes} lanes",
        )
    )


def _share(rows: int, items: int, along: bool, limits: Limits) -> tuple[int, int]:
    """The threads of one row and of a workgroup. Rows are shared out until the device is full or they are short."""
    if limits.software and items <= _LONG_FOR_ONE:
        return 1, 64
    most = 1 << min(limits.invocations, limits.shared_bytes // 16).bit_length() - 1
    lanes = 1
    while lanes * 4 < items and lanes < most and (rows * lanes < 512 * limits.cores or items > 64 * lanes):
        lanes *= 4 if lanes * 4 <= most else 2
    # Across rows, four neighbours make a whole sector of memory.
    return lanes, max(lanes, 64) if along else min(max(4 * lanes, 128), max(lanes, 256), most)
