"""What a model is made of, and what becomes of each layer on a device. Nothing is compiled, uploaded or run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.layout import Place
from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph, Node, Shape
from ncnnpy.graph.recurrent import Recurrent
from ncnnpy.layers.lowering import needed
from ncnnpy.runtime.engine import Engine
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Output, Request, all_blobs, blobs_of, lower_request
from ncnnpy.runtime.segment import operands


@dataclass(frozen=True)
class LayerReport:
    name: str
    type: str
    bottoms: tuple[str, ...]
    tops: dict[str, Shape | None]
    """None is a shape that is not known before a run."""
    params: dict[str, Any]
    weights: int
    flops: int
    runs: str | None
    """ "device", "cpu", "free" if it takes no step of its own, or None if that is not known before a run."""
    kernels: tuple[str, ...]
    fused_with: tuple[str, ...]


@dataclass(frozen=True)
class ModelReport:
    inputs: dict[str, Shape | None]
    outputs: dict[str, Shape | None]
    weights: int
    flops: int
    dispatches: int
    memory_bytes: dict[str, int]
    """On a Vulkan device: its weights, its tensors, and the staging memory for inputs and outputs."""
    layers: tuple[LayerReport, ...]


class _Launch(NamedTuple):
    kernel: str
    layers: tuple[str, ...]


def describe(engine: Engine, inputs: Mapping[str, Shape]) -> ModelReport:
    """Of the layers that follow an input whose shape is not in `inputs`, or a host layer, only a little is known."""
    model = engine.model
    on_host = [top for layer in model.layers if layer.on_host for top in layer.tops]
    unknown = model.downstream([*on_host, *model.inputs.keys() - inputs.keys()])
    known = [blob for blob in model.producers if blob not in unknown]
    later = [layer for layer in model.layers if unknown.intersection(layer.tops)]
    handed_on = [x for layer in later for x in operands(layer)]

    def lowered(wanted: Sequence[Output]) -> Graph:
        request = Request(tuple(Form(blob, shape) for blob, shape in inputs.items()), tuple(wanted))
        return lower_request(needed(model, inputs, all_blobs(wanted)), request, wanted)

    whole = lowered(known)
    shapes = {blob: node.shape[1:] for blob, node in zip(known, whole.outputs, strict=True)}
    flops: Counter[str] = Counter()
    for node in whole.nodes:
        flops.update(dict.fromkeys(node.layers, _flops(node)))
    reachable = [x for x in dict.fromkeys([*model.outputs, *handed_on]) if unknown.isdisjoint(blobs_of(x))]
    steps, memory = _steps(engine, lowered(reachable))
    steps_of: dict[str, list[_Launch]] = defaultdict(list)
    for step in steps:
        for name in step.layers:
            steps_of[name].append(step)

    place = "cpu" if engine.device.id == "cpu" else "device"
    layers = []
    for layer in model.layers:
        own = steps_of[layer.name]
        idle = None if unknown.intersection(layer.tops) else "free"
        layers.append(
            LayerReport(
                layer.name,
                layer.type,
                layer.bottoms,
                {blob: shapes.get(blob) for blob in layer.tops},
                layer.params,
                sum(array.size for array in layer.arrays.values()),
                flops[layer.name],
                "cpu" if layer.on_host else place if own else idle,
                tuple(dict.fromkeys(step.kernel for step in own)),
                tuple(dict.fromkeys(name for step in own for name in step.layers if name != layer.name)),
            )
        )
    return ModelReport(
        {blob: inputs.get(blob) for blob in model.inputs},
        {blob: shapes.get(blob) for blob in model.outputs},
        sum(layer.weights for layer in layers),
        sum(flops.values()),
        len(steps) if memory else 0,
        memory,
        tuple(layers),
    )


def _steps(engine: Engine, graph: Graph) -> tuple[list[_Launch], dict[str, int]]:
    """What one run does, and the device memory that it takes."""
    for run in engine.planner.passes:
        graph = run(graph)
    if not isinstance(backend := engine.planner.backend, GpuBackend):
        working = [node for node in graph.nodes if node.inputs and not isinstance(node.op, ops.View)]
        return [_Launch(type(node.main).__name__.lower(), node.layers) for node in working], {}
    plan = schedule(graph, backend.target)
    memory = {
        "weights": sum(storage.size for storage in plan.weights),
        "tensors": plan.tensor_bytes,
        "staging": sum(plan.pages[Place.DOWNLOAD]),
    }
    return [_Launch(dispatch.shader, dispatch.layers) for dispatch in plan.dispatches], memory


def _flops(node: Node) -> int:
    """Two for each multiply-add of a sum of products. As is usual, element-wise work is not counted."""
    match node.op, node.inputs:
        case ops.Conv(), (_, weights, *_):
            return 2 * node.size * weights.size // weights.shape[0]
        case ops.MatMul(), (rows, _):
            return 2 * node.size * rows.shape[-1]
        case ops.Attention(), (q, k, *_):
            return 2 * k.shape[2] * (q.size + node.size)
        case Recurrent(), (x, _, weights, *_):
            return 2 * x.size * weights.shape[1]
    return 0
