"""Attention for a few queries, or for any number of them over a cache on a device without matrix units."""

from __future__ import annotations

import math
from typing import NamedTuple

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.layout import Element, Layout, Place, round_up
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.rounding import power_of_two
from ncnnpy.vk.adapters import Limits

_UNSPLIT_KEYS = 1024
"""Up to here, one workgroup is through the keys sooner than a second dispatch has merged those of several."""
_MOST_SPLITS = 32
_MOST_ROWS = 4
_LOADED_AT_ONCE = 128
"""Of the depth, over all rows of a workgroup. More would not fit in the registers of a small GPU."""
_MOST_THREADS = 512
_SHARED_BYTES_A_THREAD = 16 + 2 + 4 * _MOST_ROWS


class Operands(NamedTuple):
    """With the axes (sample, kv head, head among those that share it, position, depth or key)."""

    result: Layout
    q: Layout | None
    k: Layout | None
    v: Layout
    mask: Layout | None
    span: Layout | None


def attend_by_rows(operands: Operands, scale: float, emitter: Emitter) -> None:
    limits, keys = emitter.target.limits, operands.v.shape[3]
    *outer, width = operands.result.shape
    splits = min(_MOST_SPLITS, 2 * limits.cores // math.prod(outer)) if keys > _UNSPLIT_KEYS else 1
    result, q, k, v, mask = (x and _with_axes(x, 2, 1) for x in operands[:5])
    assert result
    assert v
    if splits < 2:
        _emit(Operands(result, q, k, v, mask, operands.span), result.shape, scale, emitter)
        return
    extent, padded = (*outer[:2], splits, *outer[2:], width), round_up(width, 4)
    partial = Layout.fresh(Place.ARENA, Element.FLOAT32, (*extent[:-1], padded + 4))
    _emit(Operands(partial, q, k, v, mask, operands.span), extent, scale, emitter)

    by_row = _with_axes(partial.transpose((0, 1, 3, 4, 2, 5)), 4, 2)
    logarithms = by_row.narrow(7, padded, 1).transpose((0, 1, 2, 3, 4, 5, 7, 6))
    result = _with_axes(operands.result, 4, 3)
    _emit(Operands(result, None, None, by_row.narrow(7, 0, width), logarithms, None), result.shape, 0.0, emitter)


def _with_axes(x: Layout, position: int, count: int) -> Layout:
    return x.split((*x.shape[:position], *(1,) * count, *x.shape[position:]))


def _emit(operands: Operands, extent: tuple[int, ...], scale: float, emitter: Emitter) -> None:
    result, q, k, v, mask, span = operands
    limits, keys, depth = emitter.target.limits, v.shape[-2], q.shape[-1] if q else 0
    *problems, heads, queries, width = extent
    wide = min(power_of_two(ceil_div(width, 4), 4), 32)
    rows, threads = _workgroup(math.prod(problems), heads * queries, ceil_div(keys, problems[-1]), limits)
    trips = ceil_div(depth, _LOADED_AT_ONCE // rows) or 1
    run = round_up(max(ceil_div(depth, trips), 1), 16)
    emitter.add(
        Dispatch(
            "attention_rows",
            threads,
            (ceil_div(heads * queries, rows), math.prod(problems), ceil_div(width, 4 * wide)),
            extent,
            result,
            (q, k),
            (v, mask) if mask else (v,),
            settings=(threads, rows, depth, wide, Late(keys), Late(scale), run),
            gate=span,
            flops=2 * math.prod(extent[:-1]) // problems[-1] * keys * (depth + width),
            note=f"{rows} rows, {problems[-1]} splits" if q else "merge",
        )
    )


def _workgroup(problems: int, rows: int, keys: int, limits: Limits) -> tuple[int, int]:
    """Its rows and its threads. Rows share their loads, but only once the device has a workgroup for each core."""
    together = max(1, min(rows, _MOST_ROWS, problems * rows // limits.cores))
    together = ceil_div(rows, ceil_div(rows, together))
    if limits.software:
        return together, 32
    threads, most = 128, min(_MOST_THREADS, limits.invocations, limits.shared_bytes // _SHARED_BYTES_A_THREAD)
    groups = problems * ceil_div(rows, together)
    while 2 * threads <= most and threads < 4 * keys and 2 * threads * groups <= 1024 * limits.cores:
        threads *= 2
    return together, threads
