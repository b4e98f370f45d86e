"""Fused attention. What no kernel takes is expanded into matrix products and a softmax beforehand."""

from __future__ import annotations

from collections.abc import Sequence

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.graph import ops
from ncnnpy.graph.caches import span_of
from ncnnpy.graph.node import DType, Node

_FEW_QUERIES = 4
_SUBGROUPS = 4
_MAX_DEPTH = 128
"""Beyond this, a subgroup's results no longer fit in its registers."""


def has_kernel(operands: Sequence[Node], target: Target) -> bool:
    return _by_rows(operands, target) or keys_at_once(operands, target) > 0


def _by_rows(operands: Sequence[Node], target: Target) -> bool:
    """Only a fused kernel can stop at a cache's length."""
    q, k = operands[:2]
    if isinstance(k.op, (ops.Append, ops.Cache)):
        return q.shape[2] <= _FEW_QUERIES or not keys_at_once(operands, target)
    return q.shape[2] == 1


def keys_at_once(operands: Sequence[Node], target: Target) -> int:
    """How many keys the kernel stages at a time, or 0 if it cannot take these operands."""
    q, k, v = operands[:3]
    depths = q.shape[3], v.shape[3]
    if not target.fragments or "attention" in target.without or any(x.dtype is DType.WIDE for x in (q, k, v)):
        return 0
    if any(depth % ALIGNMENT or depth > _MAX_DEPTH for depth in depths):
        return 0
    side = target.fragments.side
    key_bytes, value_bytes = (2 * round_up(depth, side) + 16 for depth in depths)
    room = target.limits.shared_bytes - _SUBGROUPS * side * key_bytes - 4 * side * side
    return min(room // (key_bytes + value_bytes) // side, 5) * side if room > 0 else 0


@kernel.register
def _attention(op: ops.Attention, job: Job, emitter: Emitter) -> None:
    batch, heads, length, value_depth = job.result.shape
    _, shared, keys, depth = job.inputs[1].shape

    def by_group(x: Layout) -> Layout:
        wide = x.broadcast((batch, shared if x.shape[1] == shared else heads, *x.shape[2:]))
        return wide.split((batch, shared, wide.shape[1] // shared, *x.shape[2:]))

    def aligned(node: Node) -> Layout:
        x = emitter.layouts[node]
        ready = x.storage.element is Element.FLOAT16 and x.has_vectors(-1, ALIGNMENT)
        return x if ready else emitter.rearranged(x, -1, Element.FLOAT16)

    masks = [by_group(emitter.layouts[x].broadcast((batch, heads, length, keys))) for x in job.inputs[3:]]
    result, span = by_group(job.result), emitter.layouts[x] if (x := span_of(job.inputs[1])) else None
    if _by_rows(job.inputs, emitter.target):
        from ncnnpy.gpu.kernels.decoding.attention_rows import Operands, attend_by_rows

        q, k, v = (by_group(emitter.layouts[node]) for node in job.inputs[:3])
        attend_by_rows(Operands(result, q, k, v, masks[0] if masks else None, span), op.scale, emitter)
        return
    q, k, v = (by_group(aligned(node)) for node in job.inputs[:3])
    fragments = emitter.target.fragments
    assert fragments
    emitter.add(
        Dispatch(
            "attention_matrix",
            _SUBGROUPS * fragments.lanes,
            (ceil_div(length, _SUBGROUPS * fragments.side), heads, batch),
            result.shape,
            result,
            (q, k),
            (v, *masks),
            settings=(depth, value_depth, keys_at_once(job.inputs, emitter.target), Late(keys), Late(op.scale)),
            gate=span,
            uses_matrices=True,
            family="attention",
            flops=2 * batch * heads * length * keys * (depth + value_depth),
        )
    )
