"""The model that a task works with: the net, what is known of it, and running it on pixels."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, InputError
from ncnnpy.graph.node import Shape
from ncnnpy.net import Net, engine_of
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.runtime.feeds import Pixels
from ncnnpy.settings.resolved import ResolvedSettings
from ncnnpy.settings.settings import Pixel, Settings, Size
from ncnnpy.tasks.shape_probe import ShapeProbe, endings, first_channels

Outputs = Mapping[str, Array]
Progress = Callable[[int, int], None]

IN_FLIGHT = 2
"""While one run computes, another is filled and submitted. Each has memory of its own on the device."""


@dataclass(frozen=True)
class OutputLayout:
    """All that tells what a model's outputs mean, short of their values."""

    shapes: Mapping[str, Shape]
    endings: Mapping[str, frozenset[str]]  # The types of the last layers that compute each output.
    size: Size | None  # Of the input, if that is a picture.
    given: Settings

    def __str__(self) -> str:
        return ", ".join(f"{name} {shape}" for name, shape in self.shapes.items())


class ModelRunner:
    def __init__(self, net: Net, settings: ResolvedSettings, memory: int | None, progress: Progress | None) -> None:
        self.net = net
        self.settings = settings
        self.memory = memory
        """The cap on device memory, in bytes."""
        self.progress = progress
        self.engine = engine_of(net)
        model = self.engine.model
        self.outputs = [model.blob(settings.given.blob, "output")] if settings.given.blob else net.outputs
        self.endings = {blob: endings(model, blob) for blob in self.outputs}
        self._seats = threading.Semaphore(1 if memory else IN_FLIGHT)
        self.plan_seconds = self.run_seconds = 0.0

    @cached_property
    def input(self) -> str:
        """The blob that a lone picture or array goes to."""
        if len(self.net.inputs) != 1:
            names = ", ".join(self.net.inputs) or "none"
            raise InputError(
                f"the model has {len(self.net.inputs)} inputs ({names}): give NAME=FILE for each, or a .npz"
            )
        return self.net.inputs[0]

    def pixel(self, blob: str) -> Pixel:
        gray = first_channels(self.engine.model, blob) == 1
        return self.settings.settle("pixel", Pixel.GRAY if gray else Pixel.RGB)

    @cached_property
    def probe(self) -> ShapeProbe:
        return ShapeProbe(self.engine.model, self.input, self.pixel(self.input).channels, self.outputs)

    @cached_property
    def graph_size(self) -> Size | None:
        """The input size that the graph declares, or that its Reshapes hold it to."""
        declared = self.probe.declared
        return declared if declared and self.probe.takes(declared) else self.probe.fixed_size or declared

    def size_for(self, own: Size, multiple: int = 1) -> Size:
        """The size at which the model sees a picture whose size is `own`."""
        if size := self.settings.settled.size or self.graph_size:
            return self.settings.settle("size", size, "from the graph")
        size = self.probe.nearest(own, multiple)
        self.settings.assume("the picture's own --size" + ("" if size == own else ", rounded up to suit the graph"))
        return size

    def layout(self, size: Size | None = None) -> OutputLayout:
        """The layout for an input of `size`, by default a typical one. Raises ShapeError."""
        size = size or self.settings.settled.size or self.graph_size or self.probe.typical_size
        known = self.probe.shapes(size)
        if known is None:
            self._refuse(size)
        shapes = {
            blob: (0, 6) if ends_in_boxes(self.endings[blob]) else (known or {}).get(blob) for blob in self.outputs
        }
        if None in shapes.values():
            # What follows a host layer is known only from a run.
            return self.layout_of(self.run({self.input: self.feed(np.zeros((*size[::-1], 3), np.uint8))}), size)
        return OutputLayout(
            {blob: shape for blob, shape in shapes.items() if shape}, self.endings, size, self.settings.given
        )

    def layout_of(self, outputs: Outputs, size: Size | None = None) -> OutputLayout:
        return OutputLayout(
            {blob: array.shape for blob, array in outputs.items()}, self.endings, size, self.settings.given
        )

    def _refuse(self, size: Size) -> None:
        """Raise the error that the graph has for `size`, or a better one if it is built for another."""
        if fixed := self.probe.fixed_size:
            raise InputError(f"the model cannot take --size {size}: its graph is built for {fixed}")
        self.probe.graph(size)

    def feed(self, colour: Array, blob: str | None = None) -> Pixels:
        """(h, w, c) pixels as a feed. Channel order, mean and norm are left to the device."""
        pixel = self.settings.settled.pixel or self.pixel(blob or self.input)
        mean, norm = self.settings.settle("mean", (0.0,)), self.settings.settle("norm", (1 / 255,))
        for name, values in (("mean", mean), ("norm", norm)):
            if len(values) not in (1, pixel.channels):
                raise InputError(f"{name} has {len(values)} numbers, but gray pixels have one channel: give one")
        levels = with_channels(colour, pixel.channels)
        if levels.dtype == np.uint16:
            levels = levels / np.float32(257)
        return Pixels(levels, mean, norm, reverse=pixel is Pixel.BGR)

    def run(self, feed: Mapping[str, Any], outputs: Sequence[Any] | None = None) -> dict[Any, Array]:
        started = time.perf_counter()
        needed = self.net.plan(feed, outputs or self.outputs).device_bytes
        if self.memory and needed > self.memory:
            self.forget_plans()
            raise OverBudgetError(
                f"the model needs {needed:,} bytes on the device, and --memory allows {self.memory:,}"
            )
        planned = time.perf_counter()
        with self._seats:
            arrays = self.engine.run(feed, outputs or self.outputs)
        self.plan_seconds += planned - started
        self.run_seconds += time.perf_counter() - planned
        return arrays

    def forget_plans(self) -> None:
        """Give back the device memory that earlier sizes hold."""
        self.engine.planner.forget()


class OverBudgetError(DeviceError):
    """A plan needs more device memory than the user allows."""


def ends_in_boxes(types: Iterable[str]) -> bool:
    return any(name.endswith("DetectionOutput") for name in types)
