"""What the benchmarks share: naming a model, making up its weights and inputs, and timing a call."""

from __future__ import annotations

import json
import statistics
import struct
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.diagnostics.bench import input_shapes
from ncnnpy.files import atomic_write
from ncnnpy.format.locate import find_param
from ncnnpy.layers.model import read_model
from ncnnpy.settings.settings import PARSERS, Settings

Feed = dict[str, Array]

MODEL_HELP = """A MODEL is a .param file or the name of a pulled model, with @WxH after it if the graph declares no
size. Without a .bin beside it, it gets seeded weights."""

_TAGS = {np.dtype("f4"): 0, np.dtype("i1"): 0x000D4B38}

seconds_option = click.option(
    "--seconds", default=0.2, show_default=True, type=click.FloatRange(0), help="The span of each timing."
)
json_option = click.option(
    "--json", "json_path", type=click.Path(dir_okay=False, path_type=Path), help="Write the results to this file too."
)


@dataclass(frozen=True)
class Subject:
    """A model as the command line names it."""

    param: Path
    settings: Settings
    weights: Path | None
    """None stands for seeded weights."""

    @classmethod
    def parse(cls, text: str) -> Subject:
        model, _, size = text.rpartition("@") if "@" in Path(text).name else (text, "", "")
        param = find_param(model)
        weights = param.with_suffix(".bin")
        return cls(param, Settings(size=PARSERS["size"](size) if size else None), weights if weights.exists() else None)

    @property
    def name(self) -> str:
        return self.param.stem.removesuffix(".ncnn")

    def load(self, device: str, precision: str) -> ncnnpy.Net:
        return ncnnpy.load(self.param, self.weights or ncnnpy.SeededWeights(), device=device, precision=precision)

    def shapes(self, net: ncnnpy.Net) -> dict[str, tuple[int, ...]]:
        try:
            return input_shapes(net.declared_shapes, self.settings)
        except ncnnpy.InputError as error:
            raise ncnnpy.InputError(f"the graph declares no input size: name it as {self.param}@WxH") from error

    def with_bin(self, folder: Path) -> Subject:
        """The model with its seeded weights, if it has no others, in a file in `folder`."""
        if self.weights:
            return self
        path = folder / f"{self.name}.bin"
        with path.open("wb") as file:
            for layer in read_model(self.param, ncnnpy.SeededWeights()).layers:
                for weight in layer.stored():
                    array = layer.arrays[weight.name]
                    tag = struct.pack("<I", _TAGS[array.dtype]) if weight.tagged else b""
                    file.writelines([tag, array.tobytes(), bytes(-array.nbytes % 4)])
        return replace(self, weights=path)


class Benchmark(click.Command):
    """A command that reports ncnnpy's errors in one line."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ncnnpy.Error as error:
            raise click.ClickException(str(error)) from error


def random_feeds(shapes: Mapping[str, tuple[int, ...]], count: int = 2) -> list[Feed]:
    random = np.random.default_rng(0)
    return [{name: random.random(shape, np.float32) for name, shape in shapes.items()} for _ in range(count)]


def median_ms(run: Callable[[Any], object], inputs: Sequence[Any], seconds: float) -> float:
    """The latency of `run` on each of `inputs` in turn. As many calls again go first, to raise the device's clocks."""
    run(inputs[-1])
    times: list[float] = []
    deadline = time.perf_counter() + 2 * seconds
    while len(times) < 6 or time.perf_counter() < deadline:
        started = time.perf_counter()
        run(inputs[len(times) % len(inputs)])
        times.append(time.perf_counter() - started)
    return statistics.median(times[len(times) // 2 :]) * 1e3


def measure_each(
    subjects: Sequence[Subject], measure: Callable[[Subject], dict[str, Any]], json_path: Path | None
) -> dict[str, Any]:
    """The result of each model by its name. One that fails is reported and left out, so the rest are not lost."""
    results = {}
    for subject in subjects:
        try:
            results[subject.name] = measure(subject)
        except ncnnpy.Error as error:
            click.echo(f"{subject.name}: {error}", err=True)
        save(results, json_path)
    if not results:
        raise ncnnpy.Error("no model could be measured")
    return results


def save(results: Any, json_path: Path | None) -> None:
    if json_path:
        with atomic_write(json_path) as file:
            file.write(json.dumps(results, indent=1).encode())


def summary(results: Mapping[str, Any], wanted: int) -> str:
    ratios = [row["ratio"] for row in results.values()]
    mean = statistics.geometric_mean(ratios)
    return f"{len(ratios)} of {wanted} models: geometric mean {mean:.2f}x, worst {min(ratios):.2f}x"
