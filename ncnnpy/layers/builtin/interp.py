"""Resizing. The positions depend on shapes alone, so each axis is a table of taps and their weights."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import check_size
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common import expression
from ncnnpy.layers.common.filters import CUBIC, LINEAR
from ncnnpy.layers.params import Flag, Float, Int, Text

NEAREST, BILINEAR, BICUBIC = 1, 2, 3

_MAX_SIDE = 1 << 24
"""Past this, float32 cannot tell neighbouring positions apart."""


@builtin
class Interp(Layer):
    """Resizes a picture, or the rows of a matrix, to a size, by a scale, or to the size of another blob."""

    resize_type = Int(0, choices=(NEAREST, BILINEAR, BICUBIC))
    height_scale = Float(1, 1.0)
    width_scale = Float(2, 1.0)
    output_height = Int(3, least=0)
    output_width = Int(4, least=0)
    dynamic_target_size = Flag(5)
    align_corner = Flag(6)
    size_expr = Text(9)

    @property
    def _by_scale(self) -> bool:
        return not (self.size_expr or self.dynamic_target_size or (self.output_height and self.output_width))

    def check(self) -> None:
        if self.size_expr:
            try:
                expression.check(self.size_expr)
            except ValueError as error:
                raise self.error(f"size_expr: {error}") from error
        elif len(self.bottoms) != 1 + self.dynamic_target_size:
            raise self.error("it takes a second input blob if, and only if, dynamic_target_size is set")
        if self._by_scale and not (0 <= self.height_scale < math.inf and 0 < self.width_scale < math.inf):
            raise self.error(f"it cannot scale by {self.width_scale} across and {self.height_scale} down")

    def lower(self, x: Tensor, *references: Tensor) -> Tensor:
        x.expect(1, 2, 3)
        # A vector is a picture of one pixel, and a matrix is one whose height stays.
        picture = x.reshape(-1, 1, 1) if x.rank == 1 else x.with_rank(3)
        channels, h, w = picture.shape
        height, width = self._size(h, w, [x, *references])
        height, height_scale = (h, 1.0) if x.rank == 2 else (height, self.height_scale)
        if not 0 < min(height, width) <= max(height, width) <= _MAX_SIDE:
            raise ShapeError(f"{w}x{h} cannot be resized to {width}x{height}")
        check_size(channels, height, width)

        if (h, w) == (1, 1):
            resized = picture.broadcast_to(channels, height, width)
        elif (h, w) == (height, width) and not (self.resize_type == BICUBIC and self._by_scale):
            resized = picture
        else:
            resized = picture.resample(self._table(h, height, height_scale), self._table(w, width, self.width_scale))
        return resized.reshape(height, width) if x.rank == 2 else resized

    def _size(self, h: int, w: int, inputs: list[Tensor]) -> tuple[int, int]:
        if self.size_expr:
            sizes = expression.evaluate_on(self.size_expr, inputs)
            if len(sizes) not in (1, 2):
                raise self.error(f"size_expr must give a width, or a width and a height, not {len(sizes)} numbers")
            return sizes[1] if len(sizes) == 2 else h, sizes[0]
        if self.dynamic_target_size:
            *_, height, width = 1, *inputs[1].shape
            return height, width
        if self._by_scale:
            return _scaled(h, self.height_scale), _scaled(w, self.width_scale)
        return self.output_height, self.output_width

    def _table(self, length: int, count: int, scale: float) -> Array:
        """The (count, taps, 2) positions and weights that turn an axis of `length` into one of `count`."""
        step = 1 / scale if self._by_scale else length / count
        outputs = np.arange(count)[:, None]
        if self.resize_type == NEAREST:
            # The rounding of this float32 product decides which pixel is taken.
            taps = np.floor(outputs.astype(np.float32) * np.float32(step))
            weights = np.ones_like(taps)
        else:
            if self.align_corner or (self.resize_type == BILINEAR and count == length):
                positions = outputs * ((length - 1) / max(count - 1, 1))
            else:
                positions = (outputs + 0.5) * step - 0.5
            before, fractions = np.divmod(positions.astype(np.float32), 1)
            offsets, coefficients = LINEAR if self.resize_type == BILINEAR else CUBIC
            taps = before + offsets
            weights = np.vander(fractions[:, 0], len(coefficients)) @ np.array(coefficients)
        return np.stack([taps.clip(0, length - 1), weights], axis=-1)


def _scaled(length: int, scale: float) -> int:
    """The product is rounded to float32 first, which makes 10 * 0.7 seven and not six."""
    return int(np.float32(min(length * scale, 2 * _MAX_SIDE)))
