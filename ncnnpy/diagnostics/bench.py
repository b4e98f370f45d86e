"""Timing a model from host arrays to host arrays, on made-up input."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ncnnpy.errors import InputError
from ncnnpy.graph.node import Shape
from ncnnpy.net import Net
from ncnnpy.settings.settings import Pixel, Settings
from ncnnpy.tasks.shape_probe import declared_channels

# A GPU takes a moment under load to raise its clocks.
WARM_UP_SECONDS = 0.25
MEASURE_SECONDS = 2.0
MIN_RUNS = 10


@dataclass(frozen=True)
class Timing:
    runs: int
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds: list[float]) -> Timing:
        median, p99 = np.percentile(seconds, [50, 99]) * 1000
        return cls(len(seconds), float(median), float(p99))


def input_shapes(declared: Mapping[str, Shape | None], settings: Settings) -> dict[str, Shape]:
    """A shape for each input: the declared one, or a picture's if the settings have a size."""
    return {name: _input_shape(name, shape, settings) for name, shape in declared.items()}


def _input_shape(name: str, declared: Shape | None, settings: Settings) -> Shape:
    if settings.size is not None and (declared is None or len(declared) == 3):
        channels = settings.pixel.channels if settings.pixel else declared_channels(declared) or Pixel.RGB.channels
        return channels, settings.size.height, settings.size.width
    if declared is None or min(declared) < 1:
        raise InputError(f"the graph declares no shape for the input {name}: give --size WxH")
    return declared


def measure(net: Net, shapes: Mapping[str, Shape], runs: int | None = None) -> Timing:
    """Time `runs` runs after a warm-up. By default, as many as fit into `MEASURE_SECONDS`."""
    random = np.random.default_rng(0)
    feed = {name: random.random(shape, np.float32) for name, shape in shapes.items()}

    def repeat(at_least: int, seconds: float) -> list[float]:
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(times) < at_least or time.perf_counter() < deadline:
            started = time.perf_counter()
            net.run(feed)
            times.append(time.perf_counter() - started)
        return times

    net.run(feed)  # The first run plans and compiles.
    repeat(1, WARM_UP_SECONDS)
    return Timing.of(repeat(runs, 0) if runs else repeat(MIN_RUNS, MEASURE_SECONDS))
