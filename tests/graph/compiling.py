"""A test network's graph of primitives, with no device, and its answers with a chosen set of passes."""

from ncnnpy import cpu
from ncnnpy.graph import passes
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import read_model
from ncnnpy.runtime.feeds import examine
from ncnnpy.runtime.request import Request, all_blobs, lower_request
from tests.graph.verifier import verify


def lowered(network, batch=1):
    forms = tuple(examine(blob, value)[0] for blob, value in network.feed.items())
    layers = needed(read_model(network.param, network.bin), network.feed, all_blobs(network.outputs))
    return lower_request(layers, Request(forms, tuple(network.outputs), batch), network.outputs)


def verified(run):
    """The pass `run`, held to giving a sound graph with the inputs and the kinds of outputs that it got."""

    def checked(graph):
        result = run(graph)
        verify(result)
        assert result.inputs == graph.inputs
        assert [(x.shape, x.dtype) for x in result.outputs] == [(x.shape, x.dtype) for x in graph.outputs]
        return result

    return checked


def unchanged(graph):
    return graph


def pipeline(expand, without=()):
    """The first step changes nothing, so that the lowering is verified too."""
    return [verified(run) for run in (unchanged, *passes.pipeline(cpu.evaluate, expand, without=without))]


def optimised(network, without=(), expand=unchanged, batch=1):
    graph = lowered(network, batch)
    for run in pipeline(expand, without):
        graph = run(graph)
    return graph


def load(network, target=("cpu", "fp32"), without=()):
    net = network.load(*target)
    net._engine.planner.passes = pipeline(net._engine.planner.backend.expand, without)
    return net
