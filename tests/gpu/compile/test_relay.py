"""Counters in place of barriers: where a plan has them, what they count, and what happens when a wait ends early."""

import numpy as np
import pytest

from ncnnpy.errors import OverflowedError
from ncnnpy.gpu.compile import relay
from ncnnpy.gpu.ir.layout import Place
from ncnnpy.gpu.run import encoding, status
from ncnnpy.vk.memory import Buffer, Memory
from tests.decoders import Decoder
from tests.gpu import hazards, networks
from tests.gpu.scheduling import TARGETS, recorded, scheduled
from tests.gpu.test_limits import checked, with_limits
from tests.graph.random_graphs import Sketch
from tests.wheel import assert_close

DESKTOP = TARGETS["desktop-matrices"]


def chain(side):
    s = Sketch()
    x = s.input(32, side, side)
    for _ in range(4):
        x = s.conv(x, 32, 3)
    return s.network()


def awaiting(network, target):
    return [leg.awaited > 0 for leg in relay.legs(scheduled(network, target).levels, target)]


def test_small_levels_hand_over_from_the_second_on():
    first, second, *others = awaiting(chain(14), DESKTOP)
    assert (first, second, set(others)) == (False, False, {True})


@pytest.mark.parametrize(
    ("network", "target"),
    [
        (chain(1024), DESKTOP),
        (chain(14), DESKTOP.doing_without(["relay"])),
        (chain(14), TARGETS["rdna"]),
    ],
    ids=["large", "switched-off", "other-maker"],
)
def test_barriers_stay(network, target):
    assert not any(awaiting(network, target))


@pytest.mark.parametrize(
    ("module", "name", "value", "words"),
    [(encoding, "_FRESH", 0, "stay in a cache"), (relay, "_groups", lambda _: 1, "count is wrong")],
)
def test_a_wrong_relay_is_caught(module, name, value, words, monkeypatch):
    plan = scheduled(chain(14), DESKTOP)
    monkeypatch.setattr(module, name, value)
    with pytest.raises(AssertionError, match=words):
        hazards.check_relay(recorded(plan, DESKTOP))


def relaying(network, precision="fp32", **limits):
    return with_limits(network, precision, relays=True, cores=132, **limits)


def slot_of(net, network):
    return net._engine.segment(network.feed, network.outputs).program.idle[-1]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("make", [networks.branches, networks.every_shader, networks.attention])
def test_every_workgroup_is_counted_once_in_each_run(make, precision):
    network = make()
    net = relaying(network, precision)
    for _ in range(2):
        linked = checked(net, network)
    hazards.check_relay(linked.steps)
    awaited = {step.leg.awaited_counter: step.leg.awaited for step in linked.steps if step.leg.awaited}
    counters = slot_of(net, network).status.buffer.bytes().view(np.uint32)[::32]
    assert awaited
    assert {i: count for i, count in enumerate(counters) if count} == awaited


@pytest.mark.parametrize("relays", [True, False])
def test_each_level_is_launched_behind_a_barrier_or_a_wait(relays):
    """A software driver would hide it if one had neither."""
    network = networks.branches()
    net = relaying(network)
    linked, slot = checked(net, network), slot_of(net, network)
    launches = linked.launches(slot.latest().pages, slot.status.buffer, relays)
    for step, launch in zip(linked.steps, launches, strict=True):
        leg = hazards.leg_of(step._replace(words=launch.pushed))
        assert leg == (step.leg if relays else (0, 0, 0))
        assert launch.after_barrier == (step.starts_level and leg[0] == 0)
    assert any(step.starts_level and step.leg.awaited for step in linked.steps)


def test_a_grid_in_parts_is_counted_whole():
    network = networks.branches()
    linked = checked(relaying(network, groups=2), network)
    assert any(step.leg.own_counter and step.groups != step.dispatch.groups for step in linked.steps)


def test_after_a_stall_that_run_and_all_later_ones_use_barriers(monkeypatch, recwarn):
    network, groups = networks.branches(), relay._groups
    monkeypatch.setattr(relay, "_groups", lambda level: groups(level) + 1)
    net, recorded_earlier = relaying(network), relaying(network)
    context = slot_of(recorded_earlier, network).linked.context
    monkeypatch.setattr(context, "has_stalled", False)  # Other tests share the context.
    with pytest.warns(RuntimeWarning, match="stalled") as caught:
        checked(net, network)
    assert len(caught) == 1
    for later in (net, recorded_earlier, relaying(network)):
        checked(later, network)
    assert not recwarn


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_session_takes_no_address_from_memory_that_a_stalled_run_could_spoil(precision):
    model = Decoder(blocks=2)
    steps = list(model.steps(7, 1, 1))
    net = relaying(model.network(steps[0][0]), precision)
    session = net.session()
    for feed, want in steps:
        assert_close(session.run(feed)["out"], want, precision)
    for segment in net._engine.planner.segments.values():
        linked = segment.program.linked
        hazards.check_relay(linked.steps)
        spans = [x.gate for x in linked.schedule.dispatches if x.gate and x.shader.startswith(("heads", "attention"))]
        assert linked.last_counter
        assert {x.storage.place for x in spans} == {Place.UPLOAD}


def test_counters_in_the_hosts_memory_are_not_used(monkeypatch):
    def on_the_host(device, size):
        buffer = Buffer(device, size, Memory.HOST)
        buffer.bytes()[:], buffer.is_on_device = 0, False
        return buffer

    monkeypatch.setattr(status, "mapped_on_device", on_the_host)
    network = networks.branches()
    net = relaying(network)
    assert checked(net, network).last_counter
    assert not slot_of(net, network).status.buffer.bytes().any()


def test_an_overflow_names_the_same_layer_as_with_barriers():
    network, culprits = chain(9), []
    feed = {name: np.full_like(x, 6e4) for name, x in network.feed.items()}
    for net in (relaying(network, "fp16-storage"), with_limits(network, "fp16-storage", relays=False)):
        with pytest.raises(OverflowedError) as raised:
            net._engine.segment(feed).run([[x] for x in feed.values()])
        culprits.append(raised.value.layers)
    assert culprits[0] == culprits[1] != ()
