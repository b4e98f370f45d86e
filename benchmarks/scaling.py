"""How time, device memory and planning grow with the pixels of each MODEL, and with the layers of a made-up one.

Pipelines are warm in every figure. `ready` is a freshly loaded model's first plan, which packs and uploads the
weights; `plan` is the same with the weights in place. Both include recording the commands. `alive` is the largest
sum of tensors in use between two barriers, and `arena` is the device memory that holds all tensors but the weights.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import harness
import numpy as np
from harness import Feed, Subject

import ncnnpy
from ncnnpy.commands.common import options
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.layout import Place, Storage
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.net import engine_of
from ncnnpy.zoo.writer import ModelWriter

Row = dict[str, float]

_SIDE_MULTIPLE = 32  # Networks that halve a picture five times and then double it again need this.
_CHANNELS = 32
_LAYERS_A_BLOCK = 4
_PLANNING_TRIES = 2
_COLUMNS = {
    "run_ms": "run ms",
    "ready_ms": "ready ms",
    "plan_ms": "plan ms",
    "weights_mb": "weights MB",
    "alive_mb": "alive MB",
    "arena_mb": "arena MB",
    "arena_over_alive": "arena/alive",
}


def most_alive(schedule: Schedule) -> int:
    """In bytes. A tensor is alive from the level that first writes it to the one that last reads it."""
    first: dict[Storage, int] = {}
    last: dict[Storage, int] = {}
    for number, level in enumerate(schedule.levels):
        for storage in (x.storage for dispatch in level for x in (dispatch.result, *dispatch.reads)):
            if storage.place is Place.ARENA:
                first.setdefault(storage, number)
                last[storage] = number
    alive: Counter[int] = Counter()
    for storage, start in first.items():
        alive.update(dict.fromkeys(range(start, last[storage] + 1), storage.size))
    return max(alive.values(), default=0)


def planning_ms(net: ncnnpy.Net, feed: Feed) -> float:
    engine_of(net).planner.forget()
    started = time.perf_counter()
    net.plan(feed)
    return (time.perf_counter() - started) * 1e3


def examine(load: Callable[[], ncnnpy.Net], shapes: dict[str, tuple[int, ...]], seconds: float) -> Row:
    net, feeds = load(), harness.random_feeds(shapes)
    program = engine_of(net).segment(feeds[0]).program  # While it lives, so do the weights on the device.
    if not isinstance(program, GpuProgram):
        raise ncnnpy.DeviceError("device memory is measured on a Vulkan device only")
    weights, alive = sum(program.linked.resident.values()), most_alive(program.linked.schedule)
    arena = sum(program.linked.schedule.pages[Place.ARENA])
    return {
        "run_ms": harness.median_ms(net.run, feeds, seconds),
        "ready_ms": planning_ms(load(), feeds[0]),
        "plan_ms": min(planning_ms(net, feeds[0]) for _ in range(_PLANNING_TRIES)),
        "weights_mb": weights / 1e6,
        "alive_mb": alive / 1e6,
        "arena_mb": arena / 1e6,
        "arena_over_alive": arena / max(alive, 1),
    }


def enlarged(shape: tuple[int, ...], factor: float) -> tuple[int, ...]:
    """A picture's shape with about `factor` times the pixels."""
    if len(shape) != 3:
        raise ncnnpy.InputError(f"an input of shape {shape} is no picture: give --pixels 1")
    channels, height, width = shape
    rows = _SIDE_MULTIPLE * math.ceil(height * math.sqrt(factor) / _SIDE_MULTIPLE)
    return channels, rows, _SIDE_MULTIPLE * max(round(height * width * factor / rows / _SIDE_MULTIPLE), 1)


def residual_chain(layers: int) -> tuple[bytes, bytes]:
    """The .param and .bin of blocks of x + relu(convolution(x)), with weights so small that fp16 holds the sum."""
    random, blocks = np.random.default_rng(0), range(max(layers // _LAYERS_A_BLOCK, 1))
    shape = _CHANNELS, _CHANNELS, 3, 3
    writer = ModelWriter({f"conv{i}.weight": random.normal(0, 0.01 / len(blocks), shape) for i in blocks})
    x = writer.input("data", _CHANNELS, 32, 32)
    for i in blocks:
        x, shortcut = writer.split(f"split{i}", x)
        x = writer.add(f"add{i}", writer.relu(f"relu{i}", writer.convolution(f"conv{i}", x)), shortcut)
    return writer.param(), writer.bin()


def show(label: str, row: Row) -> Row:
    print(f"{label:40}" + "".join(f"{row[key]:12.2f}" for key in _COLUMNS), flush=True)
    return row


def show_growth(what: str, rows: Sequence[Row]) -> None:
    first, last = rows[0], rows[-1]
    if len(rows) > 1:
        growth = "".join(f"{last[key] / first[key]:11.2f}x" if first[key] else f"{'-':>12}" for key in _COLUMNS)
        print(f"{f'  {last[what] / first[what]:.2f}x the {what}':40}{growth}")


@click.command(cls=harness.Benchmark, help=__doc__, epilog=harness.MODEL_HELP)
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--pixels", default=10.0, show_default=True, type=click.FloatRange(1), help="The factor; 1 for none.")
@click.option("--layers", default=200, show_default=True, type=click.IntRange(0), help="The shorter chain; 0 for none.")
@click.option("--device", default="vulkan", show_default=True, metavar="vulkan|vulkan:N")
@options.precision
@harness.seconds_option
@harness.json_option
def main(
    models: list[str], pixels: float, layers: int, device: str, precision: str, seconds: float, json_path: Path | None
) -> None:
    def by_pixels(subject: Subject) -> dict[str, Any]:
        own = subject.shapes(subject.load(device, precision))
        rows = []
        for shapes in [own, {name: enlarged(shape, pixels) for name, shape in own.items()}] if pixels > 1 else [own]:
            size = next(iter(shapes.values()))[-2:]
            row = examine(lambda: subject.load(device, precision), shapes, seconds) | {"pixels": math.prod(size)}
            rows.append(show(f"{subject.name} {'x'.join(map(str, size[::-1]))}", row))
        show_growth("pixels", rows)
        return {"sizes": rows}

    def chain_of(count: int) -> Row:
        files = residual_chain(count)
        row = examine(lambda: ncnnpy.load(*files, device, precision), {"data": (_CHANNELS, 32, 32)}, seconds)
        return show(f"a residual chain of {count} layers", row | {"layers": count})

    subjects = [Subject.parse(model) for model in models]
    print(f"{'':40}" + "".join(f"{title:>12}" for title in _COLUMNS.values()))
    results = harness.measure_each(subjects, by_pixels, json_path) if subjects else {}
    if layers:
        rows = [chain_of(layers), chain_of(10 * layers)]
        show_growth("layers", rows)
        harness.save(results | {"residual chain": {"sizes": rows}}, json_path)


if __name__ == "__main__":
    main()
