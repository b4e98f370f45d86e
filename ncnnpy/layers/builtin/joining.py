"""Layers that join blobs, or cut one into several."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ncnnpy.errors import ShapeError
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.axes import UNSET, axis_of
from ncnnpy.layers.params import Int, Ints


@builtin
class Concat(Layer):
    """Its inputs, end to end along an axis."""

    axis = Int(0)

    def lower(self, first: Tensor, *rest: Tensor) -> Tensor:
        return concat([first, *rest], axis_of(first, self.axis))


@builtin
class Slice(Layer):
    """Consecutive pieces of an axis, given by their lengths or by the positions of the cuts."""

    slices = Ints(0)
    axis = Int(1)
    indices = Ints(2)

    def check(self) -> None:
        if (len(self.indices) + 1 if self.indices else len(self.slices)) < len(self.tops):
            raise self.error(f"its slices or indices are too few for {len(self.tops)} outputs")

    def lower(self, x: Tensor) -> Sequence[Tensor]:
        axis = axis_of(x, self.axis)
        length = x.shape[axis]
        cuts = self._cuts(length)
        if not all(start < stop <= length for start, stop in pairwise(cuts)):
            raise ShapeError(f"axis {self.axis}, of length {length}, cannot be cut at {cuts}")
        return [x.slice(axis, start, stop) for start, stop in pairwise(cuts)]

    def _cuts(self, length: int) -> list[int]:
        count = len(self.tops)
        if self.indices:
            return [0, *(i + length if i < 0 else i for i in self.indices[: count - 1]), length]
        cuts = [0]
        for done, size in enumerate(self.slices[:count]):
            # A piece without a length gets an equal share of what is left.
            cuts.append(cuts[-1] + ((length - cuts[-1]) // (count - done) if size == UNSET else size))
        return cuts
