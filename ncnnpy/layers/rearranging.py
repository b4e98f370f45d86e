"""Layers that put the same values in another order. All are views."""

from __future__ import annotations

from ncnnpy.errors import ShapeError
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.axes import lengths
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Int


@builtin
class ShuffleChannel(Layer):
    """The channels of several groups, interleaved; or the reverse of that."""

    group = Int(0, 1, least=1)
    reverse = Flag(1)

    def lower(self, x: Tensor) -> Tensor:
        channels = lengths(x.shape)["c"]
        if channels % self.group:
            raise ShapeError(f"{channels} channels do not divide into {self.group} groups")
        groups = channels // self.group if self.reverse else self.group
        return x.reshape(groups, -1, *x.shape[1:]).moveaxis(0, 1).reshape(*x.shape)
