"""Random networks give the wheel's answer, whichever passes run."""

from dataclasses import replace

import pytest

from ncnnpy.graph import passes
from tests.gpu.scheduling import TARGETS, expander
from tests.graph.compiling import load, pipeline
from tests.graph.random_graphs import other_feeds, random_network
from tests.wheel import assert_close


def check(network, nets, batch):
    feeds = other_feeds(network, batch)
    expected = [replace(network, feed=feed).expected() for feed in feeds]
    for net in nets:
        for results, wanted in zip(net.run_batch(feeds, network.outputs), expected, strict=True):
            for blob, want in wanted.items():
                assert_close(results[blob], want, net.precision, note=f"{blob} of\n{network.param.decode()}")


@pytest.mark.parametrize("seed", range(300))
def test_with_all_passes_with_none_and_without_one(seed):
    network = random_network(seed)
    one = passes.NAMES[seed % len(passes.NAMES)]
    check(network, [load(network, without=names) for names in [(), passes.NAMES, (one,)]], batch=1 + seed % 3 // 2)


@pytest.mark.parametrize("seed", range(40))
def test_the_graph_that_a_gpu_gets_computes_the_same(seed):
    network = random_network(seed)
    net = network.load()
    target = TARGETS["pi-fp32"].doing_without(["separable-staged", "squeeze"])  # NumPy has no such primitives.
    net._engine.planner.passes = pipeline(expander(target))
    check(network, [net], batch=2)


@pytest.mark.parametrize(
    ("seed", "precision", "batch"),
    [(0, "fp32", 1), (1, "fp32", 2), (2, "fp32", 1), (3, "fp32", 3), (4, "fp16-storage", 1), (5, "fp16", 2)],
)
def test_on_vulkan(seed, precision, batch):
    network = random_network(seed, steps=7)
    check(network, [load(network, ("vulkan", precision))], batch)


def test_on_vulkan_without_passes():
    network = random_network(0, steps=7)
    check(network, [load(network, ("vulkan", "fp32"), passes.NAMES)], batch=1)
