"""Long runs are cut into submits, and usual ones are not."""

import numpy as np

from ncnnpy.gpu.run import watchdog
from ncnnpy.vk.adapters import Limits
from tests.gpu import networks
from tests.gpu.faults import Driver
from tests.gpu.test_limits import checked, with_limits


def submits_of_a_run(net, network, driver):
    names = []
    driver.fault = lambda name, _: names.append(name)
    net.run(network.feed, network.outputs)
    return names.count("vkQueueSubmit")


def test_launches_fill_a_submit_before_the_next_starts():
    assert list(watchdog.cuts([11, 4, 5, 2, 8, 1], Limits(submit_work=10))) == [False, True, False, True, False, True]


def test_no_submit_has_more_than_its_share_of_the_work(monkeypatch):
    network = networks.branches(size=(25, 23))
    usual = with_limits(network)
    whole = checked(usual, network)
    share = 0.7 * max(watchdog.work(step.dispatch, step.groups) for step in whole.steps)
    net = with_limits(network, submit_work=share)
    cut = checked(net, network)

    works = [watchdog.work(step.dispatch, step.groups) for step in cut.steps]
    loads = np.bincount(np.cumsum(cut.starts_submit), works)
    assert len(cut.steps) > len(whole.steps)
    assert loads.max() <= share
    driver = Driver(monkeypatch)
    assert submits_of_a_run(net, network, driver) == len(loads)
    assert submits_of_a_run(usual, network, driver) == 1
