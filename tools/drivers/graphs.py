"""The networks to compile. They get made-up weights, so a .param alone will do."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ncnnpy import cpu
from ncnnpy.format.weights import SeededWeights
from ncnnpy.gpu.compile.expansion import expand
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import passes
from ncnnpy.graph.node import Graph, Shape
from ncnnpy.layers.builtin.plumbing import Input
from ncnnpy.layers.kv_caches import KvCaches, find_caches, residual_sums
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model, read_model
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import SPAN, CacheUse, Request, lower_request

_USUAL_SHAPE = (3, 224, 224)


@dataclass
class Network:
    param: Path
    shapes: dict[str, Shape]
    """Of the inputs. One that is missing has the shape that the .param declares, or else `_USUAL_SHAPE`."""

    def optimised(self, target: Target) -> Graph:
        graph = self._lowered
        for run in passes.pipeline(cpu.evaluate, lambda graph: expand(graph, target)):
            graph = run(graph)
        return graph

    @cached_property
    def _lowered(self) -> Graph:
        """Up to the first layers that run on the host."""
        model = read_model(self.param, SeededWeights())
        if (caches := find_caches(model)).in_place:
            return self._session_step(model, caches)
        declared = {x.tops[0]: x.shape or _USUAL_SHAPE for x in model.layers if isinstance(x, Input)}
        forms = tuple(Form(blob, tuple(shape)) for blob, shape in (declared | self.shapes).items())
        late = model.downstream(top for layer in model.layers if layer.on_host for top in layer.tops)
        ends = [*model.outputs, *(blob for layer in model.layers if layer.on_host for blob in layer.bottoms)]
        wanted = tuple(dict.fromkeys(blob for blob in ends if blob not in late))
        return lower_request(needed(model, set(declared), wanted), Request(forms, wanted), wanted)

    def _session_step(self, model: Model, caches: KvCaches) -> Graph:
        """A decoder needs the shapes of all its inputs but the caches. Its mask's width is the plan's reach."""
        for layer in residual_sums(model):
            layer.kept_in_fp32 = True
        forms = [Form(blob, tuple(shape), wide=blob in caches.masks) for blob, shape in self.shapes.items()]
        reach = max((form.shape[-1] for form in forms if form.wide), default=1024)
        use = CacheUse(caches.growing, reach, caches.fixed, (0,) * len(caches.fixed))
        request = Request((*forms, SPAN), tuple(x for x in model.outputs if x not in caches.inner), caches=use)
        return lower_request(model.layers, request, request.outputs)


def find_networks(folder: Path, names: Sequence[str]) -> list[Network]:
    """Every .param under `folder`, or those that are named.

    A .json file there may give input shapes, as `[{"name": "yolo11n", "inputs": {"in0": [3, 640, 640]}}]`.
    """
    params = {file.stem: file for file in sorted(folder.rglob("*.param"))}
    if missing := [name for name in names or [*params][:1] or ["*"] if name not in params]:
        sys.exit(f"There is no {missing[0]}.param under {folder}.")
    lists = [rows for file in folder.rglob("*.json") if isinstance(rows := json.loads(file.read_text()), list)]
    shapes = {row["name"]: row["inputs"] for rows in lists for row in rows if isinstance(row, dict) and "inputs" in row}
    return [Network(params[name], shapes.get(name, {})) for name in names or params]
