"""What the seeded tests of layers with simple shapes share."""

import numpy as np

from tests.wheel import Network, assert_close, line, uniform

CPU = ("cpu", "fp32")
RANKS = (1, 2, 3, 4)


def some_shape(rng, rank, least=2, most=7):
    return tuple(int(n) for n in rng.integers(least, most + 1, rank))


def some_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def some_axes(rng, rank):
    """At least one, in any order, some of them counted from the end."""
    return [int(axis - rank * rng.integers(2)) for axis in rng.permutation(rank)[: rng.integers(1, rank + 1)]]


def one_layer(kind, *arrays, outputs=("out",), **params):
    feed = {f"in{i}": array for i, array in enumerate(arrays)}
    return Network([line(kind, " ".join(feed), " ".join(outputs), **params)], feed, outputs)


def on_shapes(kind, rng, *shapes, **params):
    return one_layer(kind, *(uniform(rng, shape) for shape in shapes), **params)


def run(network):
    return network.load().run(network.feed, network.outputs)


def check_batch(network, target=CPU):
    """Assert that each sample of a batch gets the answer that the wheel gives it alone."""
    other = {blob: np.flip(array) for blob, array in network.feed.items()}
    feeds = [network.feed, other, network.feed]
    for feed, results in zip(feeds, network.load(*target).run_batch(feeds, network.outputs), strict=True):
        for blob, want in Network(network.lines, feed, network.outputs, network.weights).expected().items():
            assert_close(results[blob], want, target[1], note=f"{blob} of {network.lines}")
