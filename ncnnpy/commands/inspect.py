"""`ncnnpy inspect`: a model's layers, shapes and costs."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import click

from ncnnpy.commands.common import options, terminal
from ncnnpy.diagnostics.bench import input_shapes
from ncnnpy.diagnostics.inspect import LayerReport, ModelReport, describe
from ncnnpy.errors import InputError
from ncnnpy.format.locate import find_param
from ncnnpy.graph.node import Shape
from ncnnpy.net import engine_of
from ncnnpy.settings.known import known_settings, with_catalogue
from ncnnpy.settings.settings import Settings

HEADINGS = ("layer", "type", "outputs", "weights", "FLOPs", "runs", "kernels", "fused with")


@click.command()
@click.argument("model")
@options.size
@options.pixel
@options.seed
@options.device
@options.precision
@options.keep_fp32
@options.as_json
def inspect(model: str, seed: int | None, device: str, precision: str, as_json: bool, **flags: Any) -> None:
    """Show a model's layers, shapes and costs, and what is fused.

    MODEL is a .param file, its .bin, their folder, or the name of a pulled model.
    """
    param = find_param(model)
    settings = Settings(**flags).over(known_settings(param))
    net = options.load_net(param, device, precision, seed, settings.keep_fp32)
    settings = with_catalogue(settings, engine_of(net).model)
    shapes: dict[str, Shape] = {}
    for blob, declared in net.declared_shapes.items():
        try:
            shapes |= input_shapes({blob: declared}, settings)
        except InputError as error:
            terminal.note(str(error))
    report = describe(engine_of(net), shapes)
    if as_json:
        setup = {"model": model, "device": net.device.id, "precision": net.precision}
        terminal.print_json({**setup, **dataclasses.asdict(report)})
        return
    terminal.print_table([HEADINGS, *map(_row, report.layers)])
    terminal.say("")
    terminal.print_table([("device", options.where(net)), *_summary(report)])


def _blobs(shapes: Mapping[str, Shape | None]) -> str:
    return ", ".join(f"{blob} {shape or '?'}" for blob, shape in shapes.items())


def _row(layer: LayerReport) -> tuple[str, ...]:
    first, more = dict(list(layer.tops.items())[:1]), len(layer.tops) - 1
    tops = _blobs(first) + (f" and {more} more" if more > 0 else "")
    counts = (f"{count:,}" if count else "" for count in (layer.weights, layer.flops))
    return layer.name, layer.type, tops, *counts, layer.runs or "?", " ".join(layer.kernels), " ".join(layer.fused_with)


def _summary(report: ModelReport) -> list[tuple[str, str]]:
    partly = ", not counting the layers marked ?" * any(layer.runs is None for layer in report.layers)
    rows = [
        ("inputs", _blobs(report.inputs)),
        ("outputs", _blobs(report.outputs)),
        ("layers", f"{len(report.layers):,}"),
        ("weights", f"{report.weights:,}"),
        ("FLOPs", f"{report.flops:,}{partly}"),
    ]
    if report.memory_bytes:
        memory = ", ".join(f"{size / 2**20:,.2f} MiB of {what}" for what, size in report.memory_bytes.items())
        rows += [("dispatches", f"{report.dispatches:,}{partly}"), ("memory", memory + partly)]
    return rows
