"""Cutting a run into submits that end well before the system's watchdog would reset the GPU, after 0.5 to 2 s.

Work is counted in operations, and `Limits.submit_work` is how many one submit may have. A usual run has one submit.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ncnnpy.gpu.ir.dispatch import Dispatch, ceil_div
from ncnnpy.vk.adapters import Limits

_MATRIX_SPEEDUP = 8
_WORK_OF_A_VALUE = 32
"""Moving one value to or from memory takes about as long as this many operations."""


def work(dispatch: Dispatch, groups: Iterable[int]) -> float:
    """Of the part of a dispatch that has this many workgroups along each axis."""
    arithmetic = dispatch.flops / (_MATRIX_SPEEDUP if dispatch.uses_matrices else 1)
    memory = _WORK_OF_A_VALUE * sum(min(x.size, x.storage.count) for x in (dispatch.result, *dispatch.reads))
    return (arithmetic + memory) * math.prod(groups) / math.prod(dispatch.groups)


def largest_part(dispatch: Dispatch, limits: Limits) -> list[int]:
    """The workgroups along each axis of a part that the device can launch, and that fits in one submit."""
    part = [min(count, limits.groups) for count in dispatch.groups]
    while max(part) > 1 and work(dispatch, part) > limits.submit_work:
        part[part.index(max(part))] = ceil_div(max(part), 2)
    return part


def cuts(works: Iterable[float], limits: Limits) -> Iterator[bool]:
    """For each launch, whether a new submit starts with it."""
    load = 0.0
    for amount in works:
        cut = load > 0 and load + amount > limits.submit_work
        load = amount if cut else load + amount
        yield cut
