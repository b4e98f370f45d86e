"""`ncnnpy profile` and `ncnnpy tune`. Nothing here depends on how fast the machine is."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import ncnnpy
from ncnnpy.cli import main
from ncnnpy.commands.common.workload import Workload
from ncnnpy.diagnostics import stopwatch, tune
from ncnnpy.diagnostics.roofline import Rates, Work, floor
from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.layout import Element, Layout, Place
from ncnnpy.gpu.kernels.gemm.tile_choice.cache import read_tuned, write_tuned
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates

MODEL = """7767517
2 2
Input data 0 1 data 0=8 1=8 2=16
Convolution conv 1 1 data out 0=32 1=1 6=512
"""
FLAGS = ["--seed", "0", "--precision", "fp32"]


@pytest.fixture
def param(tmp_path, monkeypatch):
    """A model of one product, on a device whose tuned tiles are in a folder of this test's own."""
    monkeypatch.setattr(stopwatch, "SECONDS", 0)
    path = tmp_path / "model.param"
    path.write_text(MODEL)
    monkeypatch.setattr(workload(path).backend._context, "cache", tmp_path)
    return path


def workload(param):
    return Workload(str(param), 0, "vulkan", "fp32")


def invoke(*args):
    return CliRunner().invoke(main, [*map(str, args), *FLAGS], catch_exceptions=False)


def product_of(work):
    (dispatch,) = (d for d in work.link().schedule.dispatches if d.problem)
    return dispatch


def test_profile_counts_the_work_and_traces_each_dispatch(param, tmp_path):
    report = json.loads(invoke("profile", param, "--json", "--trace", tmp_path / "trace.json").stdout)
    (conv,) = (d for d in report["dispatches"] if d["flops"])
    assert (conv["layers"], conv["flops"]) == (["conv"], 2 * 64 * 16 * 32)
    assert conv["bytes"] == 4 * (64 * 16 + 16 * 32 + 64 * 32)
    assert list(report["host_seconds"]) == ["copy_in", "submit", "wait", "copy_out"]
    rates, least = report["measured_rates"], report["floor_seconds"]
    assert least["arithmetic"] == pytest.approx(conv["flops"] / rates["flops_per_second"])
    assert least["transfer"] == pytest.approx(4 * 64 * 32 / rates["bus_bytes_per_second"])

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X" and event["args"]]
    assert [event["args"] for event in slices] == report["dispatches"]
    assert [x["ts"] + x["dur"] for x in slices[:-1]] == pytest.approx([x["ts"] for x in slices[1:]])


def test_profile_prints_a_table(param):
    lines = invoke("profile", param).stdout.splitlines()
    assert any("gemm" in line and line.endswith("conv") for line in lines)
    assert {"submit", "total", "floor", "chain"} <= {line.split()[0] for line in lines if line}


@pytest.mark.parametrize("command", ["profile", "tune"])
def test_the_cpu_is_refused(param, command):
    result = invoke(command, param, "--device", "cpu")
    assert result.exit_code == 1
    assert "ncnnpy bench" in result.stderr


def test_each_level_of_the_floor_takes_as_long_as_its_tightest_limit():
    def tensor(place, count):
        return Layout.fresh(place, Element.FLOAT32, (count,))

    def dispatch(source, result, flops=0):
        return Dispatch("map", 1, (1, 1, 1), result.shape, result, (source,), flops=flops)

    host, a, b, one = (tensor(*x) for x in [(Place.DOWNLOAD, 25), *[(Place.ARENA, n) for n in (25, 25, 1)]])
    assert Work.of([dispatch(one._replace(shape=(25,)), b)]) == (0, 4 + 100, 0)
    assert Work.of([dispatch(tensor(Place.UPLOAD, 25), host)]) == (0, 100, 100)
    levels = [dispatch(a, host)], [dispatch(a, b, flops=7000)], [dispatch(one, one)]
    rates = Rates(flops_per_second=1000, memory_bytes_per_second=100, bus_bytes_per_second=20, dispatch_seconds=3)
    assert floor(SimpleNamespace(levels=levels), rates) == pytest.approx((7, 3.04, 5, 9, 5 + 7 + 3))


@pytest.fixture
def rigged(param, monkeypatch):
    """Sets the clocks: the second candidate halves the product's time, and the whole model takes `whole` with it."""

    def rig(whole):
        work = workload(param)
        problem = product_of(work).problem
        rival = candidates(problem, work.backend.target)[1]

        def is_rival(dispatch):
            return dispatch.note.endswith(str(rival))

        def each(watch):
            return np.array([0.5 if is_rival(step.dispatch) else 1.0 for step in watch.linked.steps])

        monkeypatch.setattr(stopwatch.Stopwatch, "each", each)
        monkeypatch.setattr(stopwatch.Stopwatch, "whole", lambda watch: whole if each(watch).min() < 1 else 1.0)
        return problem, rival

    return rig


def test_later_runs_use_the_winner_and_give_the_same_values(param, rigged):
    problem, rival = rigged(whole=0.8)
    report = json.loads(invoke("tune", param, "--tries", 2, "--json").stdout)
    assert (report["products"], report["changed"], report["gain"]) == (1, 1, 1.25)
    later = workload(param)
    assert later.backend.target.tuned == ((problem, rival),)
    assert product_of(later).note.endswith(str(rival))
    expected = ncnnpy.load(param, ncnnpy.SeededWeights(0), device="cpu").run(later.feed)["out"]
    np.testing.assert_allclose(later.net.run(later.feed)["out"], expected, atol=1e-5)


def test_a_winner_that_does_not_help_the_model_is_dropped_and_other_models_keep_theirs(param, rigged):
    problem, rival = rigged(whole=1.1)
    backend, other = workload(param).backend, problem._replace(rows=999)
    theirs = candidates(other, backend.target)[1]
    write_tuned(backend.tuned_path, {problem: rival, other: theirs})
    assert "the usual tiles stay" in invoke("tune", param, "--tries", 2).stdout
    assert workload(param).backend.target.tuned == ((other, theirs),)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: json.dumps(stored)[:-5],
        lambda stored: "[]",
        lambda stored: json.dumps(stored | {"shaders": "older"}),
        lambda stored: json.dumps(stored | {"tiles": [[[1, 2], [3]]]}),
        lambda stored: json.dumps(
            stored | {"tiles": [[problem, [tile[0], 999, *tile[2:]]] for problem, tile in stored["tiles"]]}
        ),
        lambda stored: json.dumps(stored).replace('"tiled"', '"unknown"'),
        lambda stored: json.dumps(stored | {"tiles": [[[1, 64, 32, 1, 16, False, 0, 0], [1, 1, 16, 8, 1, 0, False]]]}),
    ],
    ids=["cut short", "another form", "stale", "other fields", "no candidate", "no such family", "no family named"],
)
def test_a_bad_file_of_tiles_is_ignored(param, damage):
    work = workload(param)
    path, target, problem = work.backend.tuned_path, work.backend.target, product_of(work).problem
    tiles = {problem: candidates(problem, target)[1]}
    write_tuned(path, tiles)
    assert read_tuned(path, target) == tiles
    path.write_text(damage(json.loads(path.read_text())))
    assert workload(param).backend.target.tuned == ()


@pytest.mark.parametrize(
    ("after", "faster"),
    [([0.9] * 16, True), ([0.999] * 16, False), ([0.5] * 10 + [1.5] * 6, False), ([1.1] * 16, False)],
    ids=["clearly", "by too little", "by chance", "slower"],
)
def test_a_gain_must_be_steady_and_large_enough(after, faster):
    assert tune.is_faster(np.ones(16), np.array(after)) is faster
