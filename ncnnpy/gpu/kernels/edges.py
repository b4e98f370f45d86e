"""The kernels before and after a network: sampling pictures, and compacting a table of candidates."""

from __future__ import annotations

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div, linear_groups, work_items
from ncnnpy.gpu.ir.layout import round_up
from ncnnpy.gpu.kernels.emitter import THREADS, Emitter, Job, kernel
from ncnnpy.gpu.kernels.windows import CHANNELS_LAST
from ncnnpy.graph import ops

_COMPACT_THREADS = 256
"""As in compact.comp."""
_MOST_COMPACT_GROUPS = 128
"""Each reads all the margins before its own, so their number is bounded."""


@kernel.register
def _sample(op: ops.Sample, job: Job, emitter: Emitter) -> None:
    result, *extras = (layout.transpose(CHANNELS_LAST) for layout in (job.result, *emitter.extras(job, 1)))
    groups = linear_groups(work_items(result.shape, 4), THREADS)
    pictures = emitter.layouts[job.inputs[0]]
    emitter.add(Dispatch("sample", THREADS, groups, result.shape, result, (pictures,), tuple(extras), job.epilogue))


@kernel.register
def _compact(op: ops.Compact, job: Job, emitter: Emitter) -> None:
    table, margins = (emitter.operand(x, -1) for x in job.inputs)
    batch, rows, _ = table.shape
    span = round_up(ceil_div(rows, _MOST_COMPACT_GROUPS), _COMPACT_THREADS)
    groups = ceil_div(rows, span), batch, 1
    emitter.add(
        Dispatch(
            "compact",
            _COMPACT_THREADS,
            groups,
            table.shape,
            job.result,
            (table, margins),
            settings=(Late(span),),
            one_by_one=True,
        )
    )
