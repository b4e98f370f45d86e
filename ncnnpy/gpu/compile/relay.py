"""Where one level hands over to the next with a counter, in place of a barrier.

A barrier costs more than a short level's work. In a *relay*, the workgroups of the next level start at once, load their
weights, and wait until all workgroups of the level before have raised a counter (shaders/relay.glsl). So levels still
end in order, and the arena's lifetimes hold as they are.

The price is that what was written since the last barrier must be read past the cores' caches. A large convolution
reads each value many times and needs those caches, so it keeps its barrier.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.layout import Storage
from ncnnpy.gpu.ir.target import Target

_MOST_GROUPS_A_CORE = 8
"""Each workgroup that hands over waits for its writes to arrive."""
_MOST_LOADS_A_CORE = 30_000

Level = Sequence[Dispatch]


class Leg(NamedTuple):
    """A level's part in a relay. Counters are numbered from 1."""

    awaited: int = 0
    """The workgroups of the level before, or 0 if a barrier stands there."""
    awaited_counter: int = 0
    own_counter: int = 0
    """It is 0 if a barrier follows."""
    fresh: frozenset[Storage] = frozenset()
    """What has been written since the last barrier."""

    @property
    def takes_part(self) -> bool:
        return bool(self.awaited or self.own_counter)


def legs(levels: Sequence[Level], target: Target) -> Iterator[Leg]:
    """One for each level. The first always ends with a barrier, since the counters are cleared while it runs."""
    leg = Leg()
    for number, level in enumerate(levels):
        if 0 < number < len(levels) - 1 and _hands_over(level, levels[number + 1], target):
            yield leg._replace(own_counter=number)
            leg = Leg(_groups(level), number, fresh=leg.fresh.union(x.result.storage for x in level))
        else:
            yield leg
            leg = Leg()


def _hands_over(level: Level, following: Level, target: Target) -> bool:
    limits = target.limits
    if not limits.relays or "relay" in target.without or any(x.user for x in (*level, *following)):
        return False
    return (
        _groups(level) <= _MOST_GROUPS_A_CORE * limits.cores
        and sum(map(_loads, following)) <= _MOST_LOADS_A_CORE * limits.cores
    )


def _groups(level: Level) -> int:
    return sum(math.prod(x.groups) for x in level)


def _loads(dispatch: Dispatch) -> int:
    return dispatch.flops // 64
