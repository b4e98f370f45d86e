"""What the tests of the matrix, attention, recurrent and spectrogram layers share."""

import numpy as np
import pytest

from ncnnpy.errors import Error
from ncnnpy.format.param import parse_text
from ncnnpy.format.source import ModelFile
from ncnnpy.layers.base import REGISTRY
from tests.wheel import Network, assert_close, seeded, uniform

CPU = ("cpu", "fp32")


def network(lines, rng, outputs=("out",), **shapes):
    """A network with a seeded input of each shape, and with seeded levels for its int8 weights."""
    net = Network(lines, {blob: uniform(rng, shape) for blob, shape in shapes.items()}, tuple(outputs))
    for row in parse_text(ModelFile("test", net.param)):
        for weight in REGISTRY[row.type](row).stored():
            if weight.dtype == "i1":
                net.weights[weight.name] = seeded(weight.name, weight.shape).integers(-127, 128, weight.shape, np.int8)
    return net


def sizes(rng, count, most=9):
    return [int(n) for n in rng.integers(1, most + 1, count)]


def check_batch(net, target=CPU):
    """Assert that the samples of a batch each give what they give alone."""
    rng = seeded("batch")
    others = [{blob: rng.permuted(array) for blob, array in net.feed.items()} for _ in range(2)]
    feeds, loaded = [net.feed, *others], net.load(*target)
    for feed, results in zip(feeds, loaded.run_batch(feeds, outputs=net.outputs), strict=True):
        for blob, alone in loaded.run(feed, net.outputs).items():
            assert_close(results[blob], alone, target[1], note=f"{blob} of {net.lines}")


def check_refused(message, lines, **shapes):
    def run():
        net = network(lines, seeded("refused"), **shapes)
        net.load().run(net.feed, net.outputs)

    with pytest.raises(Error, match=message):
        run()
