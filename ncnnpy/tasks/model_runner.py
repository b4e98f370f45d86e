"""The model that a task works with: the net, what is known of it, and running it on pixels."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, InputError, ShapeError
from ncnnpy.gpu.run.rasters import most_bytes
from ncnnpy.graph.node import Shape
from ncnnpy.net import Net, engine_of
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.runtime.engine import Feed
from ncnnpy.runtime.feeds import Pixels, Sampled
from ncnnpy.settings.resolved import ResolvedSettings
from ncnnpy.settings.settings import Fit, Pixel, Settings, Size
from ncnnpy.tasks.shape_probe import ShapeProbe, endings, first_channels

Outputs = Mapping[Any, Array]
"""By blob name, or by the step that was asked for."""
Progress = Callable[[int, int], None]

IN_FLIGHT = 2
"""While one run computes, another is filled and submitted. Each has memory of its own on the device."""
SMALL_IN_FLIGHT = 8
"""A small run spends longer on the host than on the device, and its memory is cheap."""
SMALL_PIXELS = 1 << 19
BATCH_PIXELS = 1 << 23
"""Of the inputs of one batch. More would take more memory, and be no faster."""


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
    def __init__(
        self,
        net: Net,
        settings: ResolvedSettings,
        memory: int | None,
        progress: Progress | None,
        arrays_are_bgr: bool = False,
    ) -> None:
        self.net = net
        self.settings = settings
        self.memory = memory
        """The cap on device memory, in bytes."""
        self.progress = progress
        self.arrays_are_bgr = arrays_are_bgr
        self.engine = engine_of(net)
        model = self.engine.model
        self.outputs = [model.blob(settings.given.blob, "output")] if settings.given.blob else net.outputs
        self.endings = {blob: endings(model, blob) for blob in self.outputs}
        self._seats = threading.Semaphore(1 if memory else IN_FLIGHT)
        self._small_seats = self._seats if memory else threading.Semaphore(SMALL_IN_FLIGHT)
        self.run_seconds = 0.0
        """Without the time for planning."""

    def anew(self, given: Settings) -> ModelRunner:
        """The same model with other settings, whose guesses are not told. `blob` and the channels must be the same."""
        _ = self.probe  # They share what is known of the graph.
        other = copy.copy(self)
        other.settings, other.progress = ResolvedSettings(given, lambda _: None), None
        return other

    def trying(self, candidate: Settings) -> ModelRunner:
        return self.anew(candidate.over(self.settings.given))

    @property
    def plan_seconds(self) -> float:
        return self.engine.planner.seconds

    @cached_property
    def input(self) -> str:
        """The blob that a lone picture or array goes to."""
        if len(self.net.inputs) != 1:
            names = ", ".join(self.net.inputs) or "none"
            raise InputError(
                f"the model has {len(self.net.inputs)} inputs ({names}): give NAME=FILE for each, or a .npz. "
                "A model that interpolates frames takes two pictures, or a video"
            )
        return self.net.inputs[0]

    def pixel(self, blob: str) -> Pixel:
        """Of several inputs, each goes by its own channels, so that the order in which they come does not matter."""
        if given := self.settings.given.pixel:
            return given
        guess = self.usual_pixels[blob]
        if len(self.usual_pixels) == 1:
            return self.settings.settle("pixel", guess)
        self.settings.assume(f"{guess.value} pixels for {blob}")
        return guess

    @cached_property
    def usual_pixels(self) -> dict[str, Pixel]:
        return {x: Pixel.GRAY if first_channels(self.engine.model, x) == 1 else Pixel.RGB for x in self.net.inputs}

    @cached_property
    def probe(self) -> ShapeProbe:
        pixel = self.settings.given.pixel or self.usual_pixels[self.input]
        channels = pixel.channels + len(self.settings.given.planes or ())
        return ShapeProbe(self.engine.model, self.input, channels, self.outputs)

    @cached_property
    def graph_size(self) -> Size | None:
        """The input size that the graph declares, or that its Reshapes hold it to."""
        declared = self.probe.declared
        return declared if declared and self.probe.takes(declared) else self.probe.fixed_size or declared

    def size_for(self, own: Size, multiple: int = 1) -> Size:
        """The size at which the model sees a picture whose size is `own`."""
        if size := self.settings.settled.size or self.graph_size:
            return self.settings.conclude("size", size)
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
            return self.layout_of(self.run({self.input: np.zeros((self.probe.channels, *size[::-1]), np.uint8)}), size)
        return OutputLayout(
            {blob: shape for blob, shape in shapes.items() if shape}, self.endings, size, self.settings.given
        )

    def layout_of(self, outputs: Outputs, size: Size | None = None) -> OutputLayout:
        return OutputLayout(
            {blob: array.shape for blob, array in outputs.items()}, self.endings, size, self.settings.given
        )

    def _refuse(self, size: Size) -> None:
        """Raise the error that the graph has for `size`, or a better one if it is built for another."""
        wanted, fed = first_channels(self.engine.model, self.input), self.probe.channels
        if wanted and wanted > max(fed, Pixel.RGB.channels):
            raise InputError(
                f"the model takes {wanted} channels, and the picture gives {fed}: "
                "add constant ones with --planes, or give the whole input as a .npy"
            )
        if fixed := self.probe.fixed_size:
            raise InputError(f"the model cannot take --size {size}: its graph is built for {fixed}")
        try:
            self.probe.graph(size)
        except ShapeError as error:
            if self.probe.free_side or self.settings.given.size:
                raise
            raise ShapeError(
                f"{error}. It fails at every usual size: give its own with --size, or convert it again"
            ) from error

    def feed(self, colour: Array, blob: str | None = None) -> Pixels:
        """(h, w, c) pixels of the input's own size as a feed. Channel order, mean and norm are left to the plan."""
        pixel, mean, norm = self._recipe(blob)
        levels = with_channels(colour, pixel.channels)
        if levels.dtype == np.uint16:
            levels = levels / np.float32(257)
        pixels = Pixels(levels, mean, norm, reverse=pixel is Pixel.BGR)
        return pixels.with_planes(planes) if (planes := self.settings.given.planes) else pixels

    def shown(self, framing: Framing, blob: str | None = None) -> Sampled | Pixels:
        """A picture as a feed. A GPU fits it itself, except under a cap on memory, which must hold for any size."""
        room = self.engine.planner.backend.picture_bytes
        if room and not self.memory and not self.settings.given.planes:
            pixel, mean, norm = self._recipe(blob)
            shot = framing.shot(pixel)
            if most_bytes(shot) > room:
                shot = Framing.of(Picture(framing.pixels()), framing.size, Fit.STRETCH).shot(pixel)
            return Sampled(shot, mean, norm)
        return self.feed(framing.pixels(), blob)

    def sampled(self, framing: Framing) -> Sampled | None:
        """The same if the device can take the picture as it is stored, and else None."""
        pixel, mean, norm = self._recipe(None)
        shot = framing.shot(pixel)
        fits = not self.memory and most_bytes(shot) <= self.engine.planner.backend.picture_bytes
        return Sampled(shot, mean, norm) if fits and not self.settings.given.planes else None

    def _recipe(self, blob: str | None) -> tuple[Pixel, tuple[float, ...], tuple[float, ...]]:
        pixel = self.settings.settled.pixel or self.pixel(blob or self.input)
        mean, norm = self.settings.settle("mean", (0.0,)), self.settings.settle("norm", (1 / 255,))
        for name, values in (("mean", mean), ("norm", norm)):
            if len(values) not in (1, pixel.channels):
                raise InputError(f"{name} has {len(values)} numbers, but gray pixels have one channel: give one")
        return pixel, mean, norm

    def run(self, feed: Feed, outputs: Sequence[Any] | None = None) -> Outputs:
        return self.run_batch([feed], outputs or self.outputs)[0]

    def run_batch(self, feeds: Sequence[Feed], outputs: Sequence[Any], size: Size | None = None) -> list[Outputs]:
        """`size` is that of the model's input, if it is a picture."""
        started = time.perf_counter() - self.plan_seconds
        is_small = size is not None and math.prod(size) * len(feeds) <= SMALL_PIXELS
        results: list[Outputs] = []
        with self._small_seats if is_small else self._seats:
            for batch in self._batches(feeds, size):
                self._check_budget(batch[0], outputs)
                results += self.engine.run_batch(batch, outputs)
                self._check_budget(batch[0], outputs)  # Only now is it known what follows a host layer.
        self.run_seconds += time.perf_counter() - self.plan_seconds - started
        return results

    def _batches(self, feeds: Sequence[Feed], size: Size | None) -> list[Sequence[Feed]]:
        """Of equal length, but for the last, so that they share a plan."""
        if len(feeds) == 1 or self.memory:
            return [[feed] for feed in feeds]
        most = BATCH_PIXELS // math.prod(size) if size else len(feeds)
        if shots := [x.shot for feed in feeds for x in feed.values() if isinstance(x, Sampled)]:
            most = min(most, int(self.engine.planner.backend.picture_bytes // max(map(most_bytes, shots))))
        length = math.ceil(len(feeds) / math.ceil(len(feeds) / max(most, 1)))
        return [feeds[start : start + length] for start in range(0, len(feeds), length)]

    def _check_budget(self, feed: Feed, outputs: Sequence[Any]) -> None:
        if (cap := self.memory) and (needed := self.net.plan(feed, outputs).device_bytes) > cap:
            self.forget_plans()
            raise OverBudgetError(f"the model needs {needed:,} bytes on the device, and --memory allows {cap:,}")

    def forget_plans(self) -> None:
        """Give back the device memory that earlier sizes hold."""
        self.engine.planner.forget()


class OverBudgetError(DeviceError):
    """A plan needs more device memory than the user allows."""


def ends_in_boxes(types: Iterable[str]) -> bool:
    return any(name.endswith("DetectionOutput") for name in types)
