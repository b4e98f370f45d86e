"""Where one level hands over to the next with a counter, in place of a barrier.

A barrier costs more than a short level's work. In a *relay*, the workgroups of the next level start at once, load their
weights, and wait until all workgroups of the level before have raised a counter (shaders/relay.glsl). So levels still
end in order, and the arena's lifetimes hold as they are.

The price is that a level that waits in this way has to read its operands past the cores' caches. That and the counting
cost a large level more than a barrier does, so it keeps its barrier.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.target import Target

# These are for each core. They come from timing some 350 pairs of levels both ways on an H100.
_MOST_GROUPS = 7
"""Each workgroup takes a moment to wait, and another to hand over."""
_FEW_RESULTS = 128
"""With so few, handing over is quick however many workgroups there are."""

Level = Sequence[Dispatch]


class Leg(NamedTuple):
    """A level's part in a relay. Counters are numbered from 1."""

    awaited: int = 0
    """The workgroups of the level before, or 0 if a barrier stands there."""
    awaited_counter: int = 0
    own_counter: int = 0
    """It is 0 if a barrier follows."""


def legs(levels: Sequence[Level], target: Target) -> Iterator[Leg]:
    """One for each level. The first always ends with a barrier, since the counters are cleared while it runs."""
    leg = Leg()
    for number, level in enumerate(levels):
        if 0 < number < len(levels) - 1 and _hands_over(level, levels[number + 1], target):
            yield leg._replace(own_counter=number)
            leg = Leg(_groups(level), number)
        else:
            yield leg
            leg = Leg()


def _hands_over(level: Level, following: Level, target: Target) -> bool:
    if not target.relays or any(x.user for x in (*level, *following)):
        return False
    most, cores = _MOST_GROUPS * target.limits.cores, target.limits.cores
    is_light = _groups(level) <= most or sum(x.result.size for x in level) <= _FEW_RESULTS * cores
    return is_light and _groups(following) <= most


def _groups(level: Level) -> int:
    return sum(math.prod(x.groups) for x in level)
