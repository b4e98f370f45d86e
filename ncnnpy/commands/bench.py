"""`ncnnpy bench`: how long one run takes."""

from __future__ import annotations

import dataclasses
from typing import Any

import click

from ncnnpy.commands.common import options, terminal
from ncnnpy.diagnostics.bench import MEASURE_SECONDS, input_shapes, measure
from ncnnpy.format.locate import find_param
from ncnnpy.net import engine_of
from ncnnpy.settings.known import known_settings, with_catalogue
from ncnnpy.settings.settings import Settings


@click.command()
@click.argument("model")
@options.size
@options.pixel
@options.seed
@click.option(
    "--runs", type=click.IntRange(1), metavar="N", help=f"Time N runs, not as many as fit in {MEASURE_SECONDS:g} s."
)
@options.device
@options.precision
@options.keep_fp32
@options.as_json
def bench(
    model: str, seed: int | None, runs: int | None, device: str, precision: str, as_json: bool, **flags: Any
) -> None:
    """Time a model, from host arrays to host arrays.

    MODEL is a .param file, its .bin, their folder, or the name of a pulled model.
    """
    param = find_param(model)
    settings = Settings(**flags).over(known_settings(param))
    net = options.load_net(param, device, precision, seed, settings.keep_fp32)
    shapes = input_shapes(net.declared_shapes, with_catalogue(settings, engine_of(net).model))
    timing = measure(net, shapes, runs)

    if as_json:
        setup = {"model": model, "device": net.device.id, "device_name": net.device.name, "precision": net.precision}
        terminal.print_json({**setup, "inputs": shapes, **dataclasses.asdict(timing)})
        return
    terminal.print_table(
        [
            ("device", options.where(net)),
            ("inputs", ", ".join(f"{name} {shape}" for name, shape in shapes.items())),
            ("runs", str(timing.runs)),
            ("median", f"{timing.median_ms:.3f} ms"),
            ("99th percentile", f"{timing.p99_ms:.3f} ms"),
        ]
    )
