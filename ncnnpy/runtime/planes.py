"""A picture that a network made, as the planes of a video frame. The device converts and subsamples its colours."""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import Node
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.runtime.feeds import Step, as_bytes


@dataclass(frozen=True)
class AsPlane(Step):
    """Asks for one channel that is mixed from a (3, h, w) blob, as (rows, columns, bytes of a sample) uint8."""

    blob: str
    scale: float
    offset: float
    """With `scale`, this brings the blob's values to levels from 0 to 255, where they are clamped."""
    mix: tuple[float, ...]
    """A factor for each of the three levels, then a constant."""
    steps: tuple[int, int]
    """A sample is the mean of this many pixels across and down."""
    most: int
    """The largest sample. Beyond 255, each has two bytes, the lower first."""

    @property
    def blobs(self) -> tuple[str, ...]:
        return (self.blob,)

    def lower(self, *blobs: Tensor) -> Node:
        [x] = blobs
        levels = x.apply(Fn.MUL_ADD, self.scale, self.offset).apply(Fn.CLAMP, 0, 255)
        plane = levels[0:1] * self.mix[0] + levels[1:2] * self.mix[1] + levels[2:3] * self.mix[2] + self.mix[3]
        across, down = self.steps
        if across * down > 1:
            plane = plane.pool(Reducer.MEAN, (down, across), (down, across))
        samples = plane.apply(Fn.CLAMP, 0, self.most).apply(Fn.ROUND)
        if self.most > 255:
            high = (samples / 256).apply(Fn.FLOOR)
            samples = concat([samples - high * 256, high], 0)
        return as_bytes(samples)
