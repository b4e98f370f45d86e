"""Recurrent cells. A backward direction is the forward kernel on flipped views."""

from __future__ import annotations

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.layout import Element, Layout, Place, round_up
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.graph.recurrent import Recurrent

_LOOP_BUDGET = 20_000
"""Iterations of one thread in one dispatch. Some drivers silently stop a shader after 65,535."""


@kernel.register
def _recurrent(op: Recurrent, job: Job, emitter: Emitter) -> None:
    x, state, weights, *extra = (emitter.operand(node, -1) for node in job.inputs)
    batch, steps, directions, _ = x.shape
    width, units, state_size = weights.shape[1], weights.shape[2] // op.cell.gates, state.shape[2]
    limits = emitter.target.limits
    if 4 * (state_size + units) > limits.shared_bytes:
        raise DeviceError(f"{', '.join(emitter.layers)}: {units} units are more than this GPU's shared memory holds")
    threads = min(round_up(units, 32), limits.invocations)
    run = max(1, _LOOP_BUDGET // (3 * ceil_div(units, threads) * (width + 4)))
    split = steps * directions * width
    outputs = job.result.narrow(1, 0, split).split((batch, steps, directions, width))
    last_states = job.result.narrow(1, split, directions * state_size).split(state.shape)

    for d, backward in enumerate(op.backward):
        given, made = (_in_time(_pick(t, 2, d), backward) for t in (x, outputs))
        carried = _pick(state, 1, d)
        for start in range(0, steps, run):
            count = min(run, steps - start)
            packed = Layout.fresh(Place.ARENA, Element.FLOAT32, (batch, count * width + state_size))
            emitter.add(
                Dispatch(
                    "recurrent",
                    threads,
                    (batch, 1, 1),
                    (),
                    packed,
                    (given.narrow(1, start, count), _pick(weights, 0, d)),
                    (carried, *(_pick(t, 0, d) for t in extra)),
                    settings=(op.cell, op.quantized, units, width, Late(count)),
                    flops=2 * batch * count * width * weights.shape[2],
                    note=op.cell.name.lower(),
                )
            )
            emitter.copy(packed.narrow(1, 0, count * width).split((batch, count, width)), made.narrow(1, start, count))
            carried = packed.narrow(1, count * width, state_size)
        emitter.copy(carried, _pick(last_states, 1, d))


def _pick(layout: Layout, axis: int, index: int) -> Layout:
    return layout.narrow(axis, index, 1).split(layout.shape[:axis] + layout.shape[axis + 1 :])


def _in_time(layout: Layout, backward: bool) -> Layout:
    return layout.slice((0, layout.shape[1] - 1, 0), (1, -1, 1), layout.shape) if backward else layout
