"""Schedules are free of hazards and fit their device, and the check that says so can fail."""

from dataclasses import replace

import pytest

from ncnnpy.gpu.compile.arena import Address
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.layout import Place
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates
from ncnnpy.graph import passes
from tests.gpu import hazards, networks
from tests.gpu.scheduling import TARGETS, expander, recorded, scheduled
from tests.graph.compiling import optimised
from tests.graph.random_graphs import Sketch, random_network

PI = TARGETS["pi-fp32"]


@pytest.mark.parametrize("seed", range(300))
def test_random_graphs(seed):
    """Each graph goes to one of the targets without matrix units in turn, and to the one with them."""
    network, (*portable, matrices) = random_network(seed), TARGETS.values()
    for target in (portable[seed % len(portable)], matrices):
        plan = scheduled(network, target, batch=1 + seed % 2, without=passes.NAMES if seed % 7 == 0 else ())
        hazards.check(plan, target)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("make", [networks.every_shader, networks.pictures, networks.attention, networks.long_rows])
def test_the_rarer_kernels(make, name):
    hazards.check(scheduled(make(), TARGETS[name], batch=2), TARGETS[name])


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(
    ("channels", "side", "outputs", "kernel"),
    [(3, 224, 64, 7), (64, 512, 64, 3), (64, 56, 256, 1), (512, 7, 512, 3), (1024, 14, 256, 1), (4096, 1, 1000, 1)],
)
def test_the_tiles_of_real_sizes_fit_the_limits(channels, side, outputs, kernel, name):
    s, target = Sketch(), TARGETS[name]
    s.add("Softmax", s.conv(s.input(channels, side, side), outputs, kernel), axis=0, fixbug0=True)
    plan = scheduled(s.network(), target)
    hazards.check_limits(plan, recorded(plan, target), target.limits)


@pytest.mark.parametrize("name", TARGETS)
def test_every_tile_that_may_be_chosen_fits_the_limits(name):
    s, usual = Sketch(), TARGETS[name]
    s.conv(s.input(64, 28, 28), 64, 3)
    network = s.network()
    graph = optimised(network, expand=expander(usual))
    (problem,) = (x.problem for x in schedule(graph, usual).dispatches if x.problem)
    tiles = candidates(problem, usual)
    assert len(tiles) > 1
    for tile in tiles:
        target = replace(usual, tuned=((problem, tile),))
        plan = schedule(graph, target)
        hazards.check_limits(plan, recorded(plan, target), target.limits)


@pytest.mark.parametrize("depth", [8, 24, 64, 128, 256])
def test_attention_fits_the_limits_at_any_depth(depth):
    target = TARGETS["desktop-matrices"]
    hazards.check(scheduled(networks.heads(100, depth), target), target)


@pytest.mark.parametrize("seed", range(30))
def test_small_pages_and_grids(seed):
    network = random_network(seed)
    roomy = scheduled(network, PI)
    largest = max(storage.size for storage in (*roomy.addresses, *roomy.weights))
    target = replace(PI, limits=replace(PI.limits, binding_bytes=largest, groups=3))
    hazards.check(scheduled(network, target), target)


@pytest.mark.parametrize("seed", range(10))
def test_every_dropped_barrier_is_caught(seed):
    """Which also shows that no barrier is needless."""
    plan = scheduled(random_network(seed), PI)
    steps = recorded(plan, PI)
    barriers = [i for i, step in enumerate(steps) if step.starts_level]
    assert barriers
    for i in barriers:
        with pytest.raises(AssertionError, match="no barrier"):
            hazards.check_accesses(plan, [*steps[:i], steps[i]._replace(starts_level=False), *steps[i + 1 :]])


@pytest.fixture(scope="module")
def plan():
    return scheduled(networks.branches(), PI)


def test_every_dropped_dispatch_is_caught(plan):
    for lost in plan.dispatches:
        levels = [[x for x in level if x is not lost] for level in plan.levels]
        with pytest.raises(AssertionError, match="unwritten"):
            hazards.check(replace(plan, levels=levels), PI)


def test_memory_that_is_reused_too_early_is_caught(plan):
    addresses = {x: Address(0, 0) if x.place is Place.ARENA else at for x, at in plan.addresses.items()}
    with pytest.raises(AssertionError, match=r"overlap|overwritten"):
        hazards.check(replace(plan, addresses=addresses), PI)


def test_a_short_page_is_caught(plan):
    with pytest.raises(AssertionError, match="leaves its page"):
        hazards.check(replace(plan, pages={**plan.pages, Place.ARENA: (256,)}), PI)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("invocations", "threads"), ("shared_bytes", "shared memory"), ("groups", "grid"), ("binding_bytes", "binding")],
)
def test_a_broken_limit_is_caught(limit, message):
    plan = scheduled(networks.long_rows(), PI)
    with pytest.raises(AssertionError, match=message):
        hazards.check_limits(plan, recorded(plan, PI), replace(PI.limits, **{limit: 4}))
