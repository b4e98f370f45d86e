"""Write the table in docs/layers.md from the layers' declarations: `python -m tools.layer_table`."""

from __future__ import annotations

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from ncnnpy import cpu
from ncnnpy.format.param import LayerLine
from ncnnpy.format.weights import SeededReader, SeededWeights
from ncnnpy.gpu.compile.expansion import expand
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import passes
from ncnnpy.layers.base import REGISTRY, HostLayer, Layer
from ncnnpy.layers.params import Param
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Request, lower_request
from ncnnpy.vk.adapters import Limits
from tools.layer_samples import DEFAULT, SAMPLES, Sample

PAGE = Path(__file__).resolve().parent.parent / "docs" / "layers.md"
MARK = "<!-- Generated from here on by `python -m tools.layer_table`. -->"


def shaders(kind: type[Layer], sample: Sample) -> set[str]:
    """Those that a device without matrix units launches for the layer, apart from plain copies."""
    keys = {param.name: param.key for param in kind.declared()}
    forms = tuple(Form(f"in{i}", shape) for i, shape in enumerate(sample.inputs))
    values = {keys[name]: value for name, value in sample.params.items()}
    layer = kind(LayerLine("a sample", kind.type, "layer", tuple(form.blob for form in forms), ("out",), values))
    reader = SeededReader(SeededWeights())
    layer.arrays = {weight.name: reader.read(weight, layer.name) for weight in layer.stored()}
    target = Target(Limits())
    graph = lower_request([layer], Request(forms, layer.tops), layer.tops)
    for run in passes.pipeline(cpu.evaluate, partial(expand, target=target)):
        graph = run(graph)
    launched = [x.shader for x in schedule(graph, target).dispatches if x.shader != "map" or x.epilogue]
    return {"gemm" if shader.startswith("gemm_") else shader for shader in launched}


def runs_on(kind: type[Layer]) -> str:
    if issubclass(kind, HostLayer) and kind.on_host is HostLayer.on_host:
        return "host"
    found = {shader for sample in SAMPLES.get(kind.type, DEFAULT) for shader in shaders(kind, sample)}
    return ", ".join(f"`{shader}`" for shader in sorted(found)) or "none"


def shown(default: Any) -> str:
    if isinstance(default, Param):
        return default.name
    if isinstance(default, tuple):
        return f"[{', '.join(map(shown, default))}]"
    if isinstance(default, str):
        return f'"{default}"'
    return f"{default:g}" if isinstance(default, float) else str(int(default))


def row(kind: type[Layer]) -> str:
    summary = " ".join(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0].split())
    params = sorted(kind.declared(), key=lambda param: param.key)
    listed = ", ".join(f"{param.key}:&nbsp;`{param.name}={shown(param.default)}`" for param in params)
    cells = [kind.type, summary.replace("|", r"\|").replace("*", r"\*"), listed, runs_on(kind)]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    """The page's hand-written head, and the table as it should be."""
    head = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    rows = [row(REGISTRY[name]) for name in sorted(REGISTRY, key=str.lower)]
    return "\n".join([head + MARK, "", "| Type | Computes | Parameters | Shaders |", "|-|-|-|-|", *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
