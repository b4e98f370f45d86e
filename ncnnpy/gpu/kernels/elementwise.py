"""Kernels whose threads each make their own few values: element-wise maps, gathers and running sums."""

from __future__ import annotations

from ncnnpy.gpu.ir.dispatch import AXES, Dispatch, Late, linear_groups, work_items
from ncnnpy.gpu.ir.layout import Layout, regroup
from ncnnpy.gpu.kernels.emitter import THREADS, Emitter, Job, kernel, memory_order
from ncnnpy.graph import ops


@kernel.register
def _map(op: ops.Map, job: Job, emitter: Emitter) -> None:
    emitter.map(op.expr, [emitter.operand(x, job.result.inner) for x in job.inputs], job.result)


@kernel.register
def _gather(op: ops.Gather, job: Job, emitter: Emitter) -> None:
    shape = job.result.shape
    source, index = emitter.operand(job.inputs[0], job.result.inner), emitter.layouts[job.inputs[1]]
    index = index.split((index.shape[0], *(index.shape[1] if i == op.axis else 1 for i in range(1, len(shape)))))
    layouts = [job.result, source.narrow(op.axis, 0, 1).broadcast(shape), index.broadcast(shape)]
    groups = memory_order(layouts)
    result, rest, index = (regroup(x, groups) for x in layouts)
    # The shader adds the position as a step along the first of its eight axes.
    gap, length = AXES - 1 - len(groups), source.shape[op.axis]
    source = Layout(
        rest.storage,
        rest.offset,
        (length, *(1,) * gap, *rest.shape),
        (source.strides[op.axis], *(0,) * gap, *rest.strides),
    )
    width = 1 if index.strides[-1] else 4
    emitter.add(
        Dispatch(
            "gather",
            THREADS,
            linear_groups(work_items(result.shape, width), THREADS),
            result.shape,
            result,
            (source, index),
            settings=(width, Late(length)),
            one_by_one=width == 1,
        )
    )


@kernel.register
def _scan(op: ops.Scan, job: Job, emitter: Emitter) -> None:
    layouts = [job.result, emitter.layouts[job.inputs[0]]]
    *outer, last = memory_order([x.narrow(op.axis, 0, 1) for x in layouts])
    result, source = (regroup(x, [*outer, [op.axis], last]) for x in layouts)
    extent = (*result.shape[:-2], 1, result.shape[-1])
    groups = linear_groups(work_items(extent, 4), THREADS)
    emitter.add(Dispatch("scan", THREADS, groups, extent, result, (source,), settings=(Late(result.shape[-2]),)))
