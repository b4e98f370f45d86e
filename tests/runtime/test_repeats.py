"""A call that is like an earlier one skips the checks. One that only seems so does not."""

import numpy as np
import pytest

from ncnnpy.errors import InputError
from ncnnpy.runtime import engine
from tests.wheel import Network, line

LINES = [line("BinaryOp", "x y", "difference", op_type=1), line("AbsVal", "difference", "distance")]
X, Y = np.float32([1, 2, 3, 4]), np.float32([4, 4, 1, 1])


@pytest.fixture
def net(exact_target):
    net = Network(LINES, {"x": X, "y": Y}).load(*exact_target)
    net.run({"x": X, "y": Y}, ["difference"])
    return net


def lists(results):
    return {blob: np.asarray(array).tolist() for blob, array in results.items()}


def test_new_values_are_not_examined(net, monkeypatch):
    monkeypatch.delattr(engine, "examine")
    assert lists(net.run({"x": Y, "y": X}, ["difference"])) == {"difference": [3, 2, -2, -3]}


@pytest.mark.parametrize(
    ("feed", "expected"),
    [
        ({"y": Y, "x": X}, [-3, -2, 2, 3]),
        ({"x": X[:2], "y": Y[:2]}, [-3, -2]),
        ({"x": X.astype(np.uint8), "y": Y + 0.5}, [-3.5, -2.5, 1.5, 2.5]),
        ({"x": X[::-1], "y": Y}, [0, -1, 1, 0]),
        ({"x": X.tolist(), "y": Y}, [-3, -2, 2, 3]),
        ({"difference": X[:0], "x": X, "y": Y}, [-3, -2, 2, 3]),
    ],
)
def test_another_feed_gets_its_own_answer_each_time(net, feed, expected):
    for _ in range(2):
        assert lists(net.run(feed, ["difference"])) == {"difference": expected}


def test_other_outputs_get_their_own_answer_each_time(net):
    feed, distance = {"x": X, "y": Y}, {"distance": [3, 2, 2, 3]}
    for _ in range(2):
        assert lists(net.run(feed)) == lists(net.run(feed, "distance")) == distance
        assert lists(net.run(feed, iter(["distance"]))) == distance
        assert lists(net.run(feed, [np.array("distance")])) == distance
        assert list(net.run(feed, ["distance", "difference"])) == ["distance", "difference"]
        assert list(net.run(feed, ["difference", "distance"])) == ["difference", "distance"]
        assert not isinstance(net.run(feed, ["difference"], on_device=True)["difference"], np.ndarray)


@pytest.mark.parametrize(
    ("feed", "outputs", "cause"),
    [
        ({"x": X.astype(complex), "y": Y}, ["difference"], "real numbers"),
        ({"x": X, "z": Y}, ["difference"], "no blob 'z'"),
        ({"x": X, "y": Y}, [["difference"]], "no blob"),
    ],
)
def test_a_bad_call_is_refused_each_time(net, feed, outputs, cause):
    for _ in range(2):
        with pytest.raises(InputError, match=cause):
            net.run(feed, outputs)


def test_a_closed_model_refuses_a_call_that_it_knows(net):
    net.close()
    with pytest.raises(InputError, match="closed"):
        net.run({"x": X, "y": Y}, ["difference"])
