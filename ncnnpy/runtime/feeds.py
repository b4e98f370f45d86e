"""What goes into a run and comes out of it: arrays, and the steps before and after the network that share its plan."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Node, Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.raster import Shot


@dataclass(frozen=True, eq=False)
class Pixels:
    """An (h, w, c) picture on a scale of 0 to 255, which reaches the model as (c, h, w) `(pixel - mean) * norm`.

    `reverse` turns the order of the channels round first.
    """

    array: Array
    mean: tuple[float, ...]
    norm: tuple[float, ...]
    reverse: bool = False

    def with_planes(self, values: tuple[float, ...]) -> Pixels:
        """With a further channel for each value, which the model sees everywhere. They are zeros less a mean."""
        channels = self.array.shape[2]
        array = np.pad(self.array[:, :, :: -1 if self.reverse else 1], [(0, 0), (0, 0), (0, len(values))])
        mean, norm = (x * (channels // len(x)) for x in (self.mean, self.norm))
        return Pixels(array, (*mean, *(-x for x in values)), (*norm, *[1.0] * len(values)))


@dataclass(frozen=True, eq=False)
class Sampled:
    """A picture of any size, which a GPU fits to the model's input and makes `(level - mean) * norm`."""

    shot: Shot
    mean: tuple[float, ...]
    norm: tuple[float, ...]


class LiveName(str):
    """The name under which a step's own input is fed, such as a threshold. It is no blob of the model."""


class Step:
    """Work after the network, in its plan. It is asked for like an output, and its result is filed under it."""

    @property
    def blobs(self) -> tuple[str, ...]:
        raise NotImplementedError

    def lower(self, *blobs: Tensor) -> Node:
        """From the blobs in fp32."""
        raise NotImplementedError


@dataclass(frozen=True)
class AsPixels(Step):
    """Asks for a (c, h, w) blob as an (h, w, c) uint8 picture: `value * scale + offset`, rounded and clamped.

    `reverse` turns the order of the channels round last.
    """

    blob: str
    scale: float = 255.0
    offset: float = 0.0
    reverse: bool = False

    @property
    def blobs(self) -> tuple[str, ...]:
        return (self.blob,)

    def lower(self, *blobs: Tensor) -> Node:
        [x] = blobs
        x.expect(3)
        levels = x.apply(Fn.MUL_ADD, self.scale, self.offset).apply(Fn.CLAMP, 0, 255).apply(Fn.ROUND)
        return as_bytes(levels, self.reverse)


def as_bytes(levels: Tensor, reverse: bool = False) -> Node:
    """(c, h, w) whole numbers from 0 to 255 as (h, w, c) uint8."""
    pixels = Tensor(build.cast(levels.node, DType.FLOAT))[:: -1 if reverse else 1].transpose(1, 2, 0)
    # Bytes are stored four at a time, so they are made from one flat run of values.
    flat = build.reshape(pixels.node, (pixels.node.size,))
    return build.reshape(Node(build.COPY, (flat,), flat.shape, DType.BYTE), pixels.node.shape)


class Form(NamedTuple):
    """All that a plan needs to know of one fed value."""

    blob: str
    shape: Shape
    is_bytes: bool = False
    pixels: tuple[tuple[float, ...], tuple[float, ...], bool] | None = None
    external: bool = False
    """Whether it is a device array or, with `pixels`, a picture that the device fits to `shape`."""
    wide: bool = False
    """Whether it is never rounded to fp16."""

    def lower(self, batch: int) -> tuple[Node, Tensor]:
        """The graph's input, and the blob made from it."""
        op = ops.Input(self.blob, self.external)
        source = Node(op, (), (batch, *self.shape), DType.BYTE if self.is_bytes else DType.WIDE)
        if self.pixels is None:
            if self.external and batch > 1:
                raise build.BatchError("each device array has a buffer of its own")
            return source, Tensor(Node(build.COPY, (source,), source.shape, DType.WIDE if self.wide else DType.FLOAT))
        mean, norm, reverse = self.pixels
        if self.external:
            height, width, channels = self.shape
            source = Node(op, (), (batch, 1), DType.BYTE)  # Its length is known only to each run.
            planes = Tensor(Node(ops.Sample(), (source,), (batch, channels, height, width), DType.WIDE))
        else:
            planes = Tensor(source).transpose(2, 0, 1)[:: -1 if reverse else 1]
        scaled = (planes - Tensor.of(mean).reshape(-1, 1, 1)) * Tensor.of(norm).reshape(-1, 1, 1)
        return source, Tensor(build.cast(scaled.node, DType.FLOAT))

    def without_leading_one(self) -> Form:
        droppable = self.pixels is None and len(self.shape) > 1 and self.shape[0] == 1
        return self._replace(shape=self.shape[1:]) if droppable else self


def examine(blob: str, value: Any) -> tuple[Form, Any]:
    """The form of a fed value, and what a program reads of it."""
    if isinstance(value, Sampled):
        raster, viewport = value.shot
        shape = (viewport.size[1], viewport.size[0], len(raster.matrix))
        return Form(blob, shape, True, (value.mean, value.norm, False), external=True), value.shot
    if isinstance(value, Pixels):
        array = _real_array(blob, value.array)
        if array.ndim != 3 or {len(value.mean), len(value.norm)} - {1, array.shape[2]}:
            raise InputError(f"input {blob!r}: a picture of shape {array.shape} does not fit its mean and norm")
        return Form(
            blob, array.shape, array.dtype == np.uint8, (tuple(value.mean), tuple(value.norm), value.reverse)
        ), array
    array = _real_array(blob, value)
    return Form(blob, array.shape or (1,), array.dtype == np.uint8), array


def _real_array(blob: str, value: Any) -> Array:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"input {blob!r} is not an array: {error}") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"input {blob!r} must hold real numbers, not {array.dtype}")
    return array
