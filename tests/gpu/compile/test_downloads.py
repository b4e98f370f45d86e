"""A large result that is ready early goes to the host in parts, beside the levels that follow."""

from ncnnpy.gpu.ir.layout import Place
from tests.gpu.test_limits import checked
from tests.graph.random_graphs import Sketch


def early_and_late(side, depth):
    s = Sketch("two heads")
    s.conv(s.input(8, side, side), 21)
    x = s.input(8, 5, 5)
    for _ in range(depth):
        x = s.conv(x, 8, 3)
    return s.network()


def values_sent(network):
    """In each level."""
    levels = checked(network.load("vulkan", "fp32"), network).schedule.levels
    return [sum(x.result.size for x in level if x.result.storage.place is Place.DOWNLOAD) for level in levels]


def test_no_level_sends_more_than_a_part():
    sent = values_sent(early_and_late(99, 6))
    assert sum(sent) == 21 * 99 * 99 + 8 * 5 * 5
    assert max(sent) < 50_000


def test_it_adds_no_level():
    assert len(values_sent(early_and_late(99, 3))) == len(values_sent(early_and_late(9, 3)))
