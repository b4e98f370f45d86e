"""Layers that put values in another order, or repeat them. All are views."""

from __future__ import annotations

import math
from itertools import permutations

from ncnnpy.errors import ShapeError
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.axes import NAMES, axis_of, lengths
from ncnnpy.layers.params import Flag, Int, Ints


@builtin
class Permute(Layer):
    """The axes in another order, given by its number among all orders, sorted."""

    order_type = Int(0, choices=range(math.factorial(4)))

    def lower(self, x: Tensor) -> Tensor:
        if x.rank == 1:
            return x
        orders = list(permutations(range(x.rank)))
        if self.order_type >= len(orders):
            raise ShapeError(f"order_type {self.order_type} needs more than {x.rank} axes")
        return x.transpose(*orders[self.order_type])


@builtin
class Flip(Layer):
    """The chosen axes, back to front."""

    axes = Ints(0)

    def lower(self, x: Tensor) -> Tensor:
        flipped = {axis_of(x, axis) for axis in self.axes}
        return x[tuple(slice(None, None, -1 if axis in flipped else 1) for axis in range(x.rank))]


@builtin
class Tile(Layer):
    """The blob, repeated along one axis, or along each of the last ones."""

    axis = Int(0, least=0)
    tiles = Int(1, 1, least=1)
    repeats = Ints(2)

    def check(self) -> None:
        if len(self.repeats) > max(NAMES) or min(self.repeats, default=1) < 1:
            raise self.error(f"repeats must be up to {max(NAMES)} positive numbers, not {self.repeats}")

    def lower(self, x: Tensor) -> Tensor:
        # Axes keep their names when the rank grows, so a picture gains its d after the channels.
        x = x.reshape(*(lengths(x.shape)[axis] for axis in NAMES[max(x.rank, len(self.repeats))]))
        repeats = dict(enumerate(self.repeats, x.rank - len(self.repeats))) or {axis_of(x, self.axis): self.tiles}
        for axis, count in repeats.items():
            outer, inner = x.shape[:axis], x.shape[axis:]
            x = x.reshape(*outer, 1, *inner).broadcast_to(*outer, count, *inner).reshape(*outer, -1, *inner[1:])
        return x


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


@builtin
class PixelShuffle(Layer):
    """Channels, spread out into square blocks of pixels."""

    upscale_factor = Int(0, 1, least=1)
    mode = Int(1, choices=range(2))

    def lower(self, x: Tensor) -> Tensor:
        channels, h, w = x.expect(3)
        side = self.upscale_factor
        if channels % side**2:
            raise ShapeError(f"{channels} channels do not divide into blocks of {side}x{side}")
        # In mode 0 the channels of one block are neighbours; in mode 1 those of one pixel are.
        blocks = x.reshape(side, side, -1, h, w).moveaxis(2, 0) if self.mode else x.reshape(-1, side, side, h, w)
        return blocks.transpose(0, 3, 1, 4, 2).reshape(-1, h * side, w * side)


def _blocks_to_channels(x: Tensor, side: int, order: tuple[int, int, int]) -> Tensor:
    """`order` arranges the channel (0), the row in the block (2) and the column in it (4). Part blocks are dropped."""
    x.expect(1, 2, 3)
    picture = x.with_rank(3)
    channels, h, w = picture.shape[0], picture.shape[1] // side, picture.shape[2] // side
    blocks = picture[:, : h * side, : w * side].reshape(channels, h, side, w, side)
    return blocks.transpose(*order, 1, 3).reshape(-1, h, w)


@builtin
class Reorg(Layer):
    """Square blocks of pixels, gathered into channels: the reverse of PixelShuffle."""

    stride = Int(0, 1, least=1)
    mode = Int(1, choices=range(2))

    def lower(self, x: Tensor) -> Tensor:
        return _blocks_to_channels(x, self.stride, (2, 4, 0) if self.mode else (0, 2, 4))


@builtin
class YoloV5Focus(Layer):
    """The four pixels of each 2x2 block, column by column, as channels. YOLO applications add this layer to ncnn."""

    def lower(self, x: Tensor) -> Tensor:
        x.expect(3)
        return _blocks_to_channels(x, 2, (4, 2, 0))
