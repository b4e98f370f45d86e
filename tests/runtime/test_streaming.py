"""`Net.map`, on a model that doubles its input."""

import itertools
import threading

import numpy as np
import pytest

import ncnnpy
from ncnnpy.runtime.feeds import Pixels
from ncnnpy.runtime.streaming import IN_FLIGHT, map_feeds

MODEL = b"7767517\n3 3\nInput x 0 1 x\nBinaryOp a 1 1 x twice 0=2 1=1 2=2.0\nBinaryOp b 1 1 twice more 0=0 1=1 2=1.0\n"


@pytest.fixture
def net():
    return ncnnpy.load(MODEL, device="cpu")


def test_results_come_in_order_and_stay_though_the_producer_reuses_its_array(exact_target):
    net = ncnnpy.load(MODEL, None, *exact_target)
    frame = np.empty((3, 160, 160), np.float32)  # large enough for results to be lent rather than copied

    def frames():
        for i in range(20):
            frame[...] = i
            yield {"x": frame}

    results = list(net.map(frames(), ["twice"]))
    assert [np.unique(result["twice"]).tolist() for result in results] == [[2 * i] for i in range(20)]


def test_shapes_and_kinds_of_input_may_change(net):
    picture = Pixels(np.full((1, 1, 1), 10, np.uint8), (4,), (0.5,))
    results = net.map([{"x": [1, 2]}, {"x": picture}])
    assert [result["more"].tolist() for result in results] == [[3, 5], [[[7]]]]


def test_it_reads_only_a_few_feeds_ahead_and_leaves_no_thread(net):
    counter = itertools.count()
    results = net.map({"x": [i]} for i in counter)
    assert next(counter) == 0
    assert next(results)["more"] == 3
    assert next(counter) == 1 + IN_FLIGHT
    results.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ncnnpy-map")]


def test_runs_overlap():
    together = threading.Barrier(IN_FLIGHT, timeout=30)
    assert sorted(map_feeds(lambda feed: together.wait(), [{}] * IN_FLIGHT)) == list(range(IN_FLIGHT))


@pytest.mark.parametrize("bad", [{"y": [1]}, {"x": "text"}, [1]], ids=["name", "value", "form"])
def test_an_error_comes_after_the_results_before_it(net, bad):
    results = net.map([{"x": [1]}, bad, {"x": [2]}])
    assert next(results)["more"] == 3
    with pytest.raises(ncnnpy.InputError):
        next(results)


@pytest.mark.parametrize(("feeds", "outputs"), [({"x": [1]}, None), (None, None), ([], ["nothing"])])
def test_bad_arguments_are_refused_at_once(net, feeds, outputs):
    with pytest.raises(ncnnpy.InputError):
        net.map(feeds, outputs)
