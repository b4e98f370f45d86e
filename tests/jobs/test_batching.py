import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ncnnpy.errors import PrecisionError
from ncnnpy.jobs.batching import IN_FLIGHT, Batcher
from ncnnpy.runtime.feeds import Pixels
from tests.jobs.running import wait_until

BAD = 13


class BusyNet:
    """Holds its runs until it is released, and answers each with its first pixel."""

    def __init__(self):
        self.batches, self.released = [], threading.Event()

    def run_batch(self, feeds, outputs):
        self.batches.append(levels := [int(feed["in"].array[0, 0, 0]) for feed in feeds])
        self.released.wait()
        if BAD in levels:
            raise PrecisionError("overflow")
        return [{"out": level} for level in levels]


def queue_up(sides_by_level, frugal=False):
    net = BusyNet()
    batcher, futures = Batcher(net, frugal), {}
    with ThreadPoolExecutor(len(sides_by_level)) as pool:
        for level, side in sides_by_level.items():
            feed = {"in": Pixels(np.full((side, side, 3), level, np.uint8), (0,), (1,))}
            futures[level] = pool.submit(batcher, feed, ["out"])
            wait_until(lambda: len(net.batches) + len(batcher._waiting) == len(futures))
        assert len(net.batches) == (1 if frugal else IN_FLIGHT)
        net.released.set()
    return sorted(net.batches), futures


def test_waiting_runs_of_one_size_go_together():
    batches, futures = queue_up({0: 4, 1: 4, 2: 4, 3: 5, 4: 4, 5: 5, 6: 4, 7: 4, 8: 1024, 9: 1024})
    assert batches == [[0], [1], [2, 4, 6, 7], [3, 5], [8], [9]]
    assert all(future.result() == {"out": level} for level, future in futures.items())


def test_a_cap_on_memory_keeps_runs_apart():
    assert queue_up(dict.fromkeys(range(4), 4), frugal=True)[0] == [[0], [1], [2], [3]]


def test_a_bad_input_does_not_fail_its_batch():
    batches, futures = queue_up(dict.fromkeys([0, 1, 2, BAD], 4))
    assert [2, BAD] in batches
    assert futures[2].result() == {"out": 2}
    with pytest.raises(PrecisionError):
        futures[BAD].result()
