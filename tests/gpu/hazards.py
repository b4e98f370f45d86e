"""An independent check of a schedule, which follows every byte from level to level.

It shares none of the planner's reasoning about overlaps and lifetimes. A software driver runs dispatches in order,
so nothing else in the tests would notice a missing barrier.
"""

import math
from collections import Counter
from itertools import pairwise

import numpy as np

from ncnnpy.gpu.ir.layout import Layout, Place
from ncnnpy.gpu.run.encoding import bound_tensors
from tests.gpu.scheduling import recorded
from tests.gpu.spirv import shared_bytes

NOBODY = -1
FIRST_FORMAT, FIRST_OF_LEG, FRESH = 13, 115, 128
WEIGHTS_FIRST = ("matvec", "squeeze")


def offsets(layout):
    """Each byte of a view, from the start of its storage. An axis of stride 0 counts once."""
    size = layout.storage.element.size
    found = np.arange(size) + layout.offset * size
    for length, stride in zip(layout.shape, layout.strides, strict=True):
        if stride:
            found = np.add.outer(np.arange(length) * stride * size, found)
    return found.ravel()


class Memory:
    """For each byte of each page: the storage that it was last written for, and after how many barriers."""

    def __init__(self, plan):
        self.plan = plan
        self.numbers = {storage: number for number, storage in enumerate(plan.addresses)}
        self.pages = {
            (place, number): np.full((2, size), NOBODY, np.int32)
            for place, sizes in plan.pages.items()
            for number, size in enumerate(sizes)
        }
        self.caches = {x: page for x, (page, _) in plan.addresses.items() if x.place is Place.CACHE}
        self.pages |= {(Place.CACHE, page): np.full((2, x.size), NOBODY, np.int32) for x, page in self.caches.items()}

    def locate(self, layout):
        page, start = self.plan.addresses[layout.storage]
        owners, times = self.pages[layout.storage.place, page]
        at = start + offsets(layout)
        assert start % 16 == 0, "a storage is not aligned for vectors"
        assert start <= at.min() <= at.max() < start + layout.storage.size, "an access leaves its storage"
        assert at.max() | 15 < len(owners), "an access leaves its page"
        return owners, times, at

    def write(self, layout, now):
        owners, times, at = self.locate(layout)
        assert layout.storage.place is not Place.CACHE or layout.storage in self.caches, "a cache is read too early"
        assert not np.any(times[at] == now), "two writes overlap with no barrier between them"
        assert not np.any(owners[at] == self.numbers[layout.storage]), "a value is overwritten in its own storage"
        assert np.count_nonzero(np.bincount(at - at.min())) == layout.size * layout.storage.element.size, (
            "a dispatch writes one byte twice"
        )
        owners[at], times[at] = self.numbers[layout.storage], now

    def read(self, layout, now):
        if layout.storage.place is Place.WEIGHTS:
            assert layout.storage in self.plan.weights, "weights are read that are never uploaded"
            corners = [(n - 1) * stride for n, stride in zip(layout.shape, layout.strides, strict=True)]
            first, last = (layout.offset + sum(pick(corner, 0) for corner in corners) for pick in (min, max))
            assert 0 <= first <= last < layout.storage.count, "an access leaves its storage"
            return
        owners, times, at = self.locate(layout)
        assert not np.any(times[at] == now), "a read and a write overlap with no barrier between them"
        if layout.storage.place is Place.CACHE:  # Earlier runs wrote most of it.
            self.caches.pop(layout.storage, None)
            return
        assert np.all(owners[at] == self.numbers[layout.storage]), "a byte is read that is unwritten or overwritten"


def read_by(dispatch):
    """Every layout in any field but the result, so that a new kind of operand cannot be overlooked."""
    fields = [value for name, value in dispatch._asdict().items() if name != "result"]
    return [x for value in fields for x in (value if type(value) is tuple else [value]) if isinstance(x, Layout)]


def between_barriers(steps):
    """The dispatches of each stretch. One whose grid is cut into several steps counts once."""
    stretches = [{}]
    for step in steps:
        if step.starts_level:
            stretches.append({})
        stretches[-1][id(step.dispatch)] = step.dispatch
    return [list(stretch.values()) for stretch in stretches]


def check_accesses(plan, steps):
    memory = Memory(plan)
    for layout in plan.inputs:
        memory.write(layout, 0)
    stretches = between_barriers(steps)
    for now, dispatches in enumerate(stretches, 1):
        for dispatch in dispatches:
            assert dispatch.result.storage.place in (Place.ARENA, Place.DOWNLOAD, Place.CACHE), (
                "an input or a weight is written"
            )
            memory.write(dispatch.result, now)
        for dispatch in dispatches:
            for layout in read_by(dispatch):
                memory.read(layout, now)
    for layout in plan.outputs:
        memory.read(layout, len(stretches) + 1)


def leg_of(step):
    """(awaited, awaited counter, own counter), as shaders/relay.glsl reads them."""
    words = np.frombuffer(step.words, np.int32)
    return tuple(int(words[where]) if where >= 0 else 0 for where in step.recipe.constants[FIRST_OF_LEG:][:3])


def is_fresh(step, binding):
    return step.recipe.constants[FIRST_FORMAT + 10 * binding] & FRESH


def check_relay(steps):
    """Where no barrier stands, the whole level before is waited for, and nothing that it wrote comes from a cache."""
    starts = [i for i, step in enumerate(steps) if i == 0 or step.starts_level]
    levels = [steps[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    raised = Counter()
    for step in steps:
        raised[leg_of(step)[2]] += math.prod(step.groups)
    assert not any(leg_of(step)[2] for step in levels[0]), "a counter is raised while it is being cleared"
    written = set()
    for before, level in pairwise(levels):
        if not level[0].leg.awaited:
            written = set()
            continue
        written |= {step.dispatch.result.storage for step in before}
        assert all(is_fresh(step, 0) for step in before), "a result may stay in a cache"
        for step in level:
            awaited, counter, _ = leg_of(step)
            assert {leg_of(x)[2] for x in before} == {counter} != {0}, "the wrong counter is awaited"
            assert awaited == raised[counter] == sum(math.prod(x.groups) for x in before), "the count is wrong"
            assert step.dispatch.shader not in WEIGHTS_FIRST or not is_fresh(step, 2), "a read comes before its wait"
            for binding, layout in enumerate(bound_tensors(step.dispatch)):
                assert not layout or layout.storage not in written or is_fresh(step, binding), "a read may be stale"


def check_limits(plan, steps, limits):
    sizes = [*(size for sizes in plan.pages.values() for size in sizes), *(x.size for x in plan.weights)]
    assert max(sizes) <= limits.binding_bytes, "a buffer is larger than a binding"
    launched = Counter()
    for step in steps:
        assert 1 <= step.dispatch.threads <= limits.invocations, "a workgroup has too many threads"
        assert 1 <= min(step.groups) <= max(step.groups) <= limits.groups, "a grid is too large"
        assert shared_bytes(step.recipe) <= limits.shared_bytes, "a workgroup has too much shared memory"
        launched[id(step.dispatch)] += math.prod(step.groups)
    assert launched == {id(x): math.prod(x.groups) for x in plan.dispatches}, "workgroups are lost or repeated"


def check(plan, target):
    steps = recorded(plan, target)
    check_limits(plan, steps, target.limits)
    check_accesses(plan, steps)
    check_relay(steps)
