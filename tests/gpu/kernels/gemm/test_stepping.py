"""A tile that spills gives way to a smaller one. Lavapipe reports no spills, so here it is made to."""

from dataclasses import replace

import pytest

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import choose_tile
from ncnnpy.gpu.kernels.gemm.tile_choice.stepping import step_down
from ncnnpy.gpu.run.context import open_context
from ncnnpy.gpu.run.linking import Linked
from ncnnpy.runtime.choice import choose
from ncnnpy.vk import pipelines
from ncnnpy.vk.adapters import Limits
from tests.gpu import networks
from tests.gpu.scheduling import scheduled
from tests.gpu.test_limits import checked
from tests.graph.random_graphs import Sketch


def large_product():
    s = Sketch("large")
    s.conv(s.input(64, 56, 56), 64, 3)
    [dispatch] = (x for x in scheduled(s.network(), Target(Limits())).dispatches if x.problem)
    return dispatch


def test_steps_end_at_the_smallest_tile():
    dispatch, target, sums = large_product(), Target(Limits()), []
    while target:
        tile = choose_tile(dispatch.problem, target)
        sums.append(tile.m * tile.n)
        target = step_down([dispatch], target)
    assert sums == sorted(sums, reverse=True)
    assert (sums[0], sums[-1]) == (8, 1)


def test_a_tile_that_was_timed_stays():
    dispatch, target = large_product(), Target(Limits())
    assert (
        step_down([dispatch], replace(target, tuned=((dispatch.problem, choose_tile(dispatch.problem, target)),)))
        is None
    )


@pytest.fixture
def context(monkeypatch, tmp_path):
    networks.filters().load("vulkan", "fp32")  # It has had its self-test.
    context = open_context(choose("vulkan"))
    monkeypatch.setattr(context, "cache", tmp_path)
    monkeypatch.setattr(context, "pipelines", pipelines.Pipelines(context.device, tmp_path))
    return context


def test_a_model_steps_down_and_the_next_load_starts_there(context, monkeypatch):
    s = Sketch("stem")
    s.conv(s.input(3, 64, 64), 16, 3)
    network, tried = s.network(), []

    def first_spills(linked):
        products = [x for x in linked.schedule.dispatches if x.problem and x.problem.channels == 3]
        tried.extend(x.note for x in products)
        return [x for x in products if x.note == tried[0]]

    monkeypatch.setattr(Linked, "spilling", property(first_spills))
    for _ in range(2):
        checked(network.load("vulkan", "fp32"), network)
    first, second, again = tried
    assert first != second == again


def test_the_drivers_report_is_kept_with_the_pipeline(context, monkeypatch):
    network = networks.filters()

    def spilling():
        return network.load("vulkan", "fp32")._engine.segment(network.feed).program.linked.spilling

    monkeypatch.setattr(context.device, "reports_spills", True)
    monkeypatch.setattr(pipelines, "CAPTURE_STATISTICS", 0)
    monkeypatch.setattr(pipelines, "read_statistics", lambda *_: {"Spills": 3})
    assert spilling()
    monkeypatch.setattr(pipelines, "read_statistics", lambda *_: pytest.fail("the driver was asked again"))
    monkeypatch.setattr(context, "pipelines", pipelines.Pipelines(context.device, context.cache))
    assert spilling()
