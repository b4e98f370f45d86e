"""The default boxes of a single-shot detector. They depend on shapes alone, and so are a constant."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.errors import ShapeError
from ncnnpy.graph.build import check_size
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Float, Floats, Int

AUTO = -233

Size = tuple[float, float]
"""Across and down."""


@builtin
class PriorBox(Layer):
    """Boxes of several sizes and shapes around each cell of a feature map, as fractions of the picture."""

    min_sizes = Floats(0)
    max_sizes = Floats(1)
    aspect_ratios = Floats(2)
    variance_x = Float(3, 0.1)
    variance_y = Float(4, 0.1)
    variance_w = Float(5, 0.2)
    variance_h = Float(6, 0.2)
    flip = Flag(7, True)
    clip = Flag(8)
    image_width = Int(9)
    image_height = Int(10)
    step_width = Float(11, AUTO)
    step_height = Float(12, AUTO)
    offset = Float(13)
    step_mmdetection = Flag(14)
    center_mmdetection = Flag(15)

    @property
    def _mxnet_style(self) -> bool:
        """MXNet gives sizes and steps as fractions already, and has no row of variances."""
        return len(self.bottoms) == 1 and self.image_width == self.image_height == AUTO and not self.max_sizes

    def check(self) -> None:
        if not self.min_sizes or len(self.max_sizes) not in (0, len(self.min_sizes)):
            raise self.error("it needs min_sizes, and either as many max_sizes or none")
        if not all(0 < n < math.inf for n in (*self.min_sizes, *self.max_sizes, *self.aspect_ratios)):
            raise self.error("its sizes and aspect ratios must be positive")
        if not all(map(math.isfinite, (self.step_width, self.step_height, self.offset))):
            raise self.error("its steps and offset must be finite")
        for side in () if self._mxnet_style else (self.image_width, self.image_height):
            if side < 1 and not (side == AUTO and len(self.bottoms) == 2):
                raise self.error(f"image_width and image_height must be positive, or {AUTO} with a second input blob")

    def lower(self, features: Tensor, picture: Tensor | None = None) -> Tensor:
        cells = _sides(features)
        if self._mxnet_style:
            image, sizes = np.ones(2), self._mxnet_sizes(*cells)
        else:
            image, sizes = np.array([self.image_width, self.image_height]), self._caffe_sizes()
            if picture is not None:
                image = np.where(image == AUTO, _sides(picture), image)
        check_size(*cells, len(sizes), 8)

        mmdetection_step, mmdetection_centre = (
            flag and not self._mxnet_style for flag in (self.step_mmdetection, self.center_mmdetection)
        )
        steps = np.array([self.step_width, self.step_height])
        steps = np.where(steps == AUTO, np.ceil(image / cells) if mmdetection_step else image / cells, steps)
        columns_and_rows = np.stack(np.meshgrid(*map(np.arange, cells)), axis=-1).reshape(-1, 1, 2)
        centres = columns_and_rows * steps + self.offset * (steps - 1 if mmdetection_centre else steps)
        halves = np.array(sizes) / 2
        boxes = np.concatenate([(centres - halves) / image, (centres + halves) / image], axis=-1).ravel()
        if self.clip:
            boxes = boxes.clip(0, 1)
        if np.abs(boxes).max() > np.finfo(np.float32).max:
            raise ShapeError("its boxes are too large for float32")
        if self._mxnet_style:
            return Tensor.of(boxes)
        variances = [self.variance_x, self.variance_y, self.variance_w, self.variance_h]
        return Tensor.of([boxes, np.tile(variances, len(boxes) // 4)])

    def _caffe_sizes(self) -> list[Size]:
        sizes = []
        for i, size in enumerate(self.min_sizes):
            sizes.append((size, size))
            if self.max_sizes:
                between = math.sqrt(size * self.max_sizes[i])
                sizes.append((between, between))
            for root in map(math.sqrt, self.aspect_ratios):
                sizes.append((size * root, size / root))
                if self.flip:
                    sizes.append((size / root, size * root))
        return sizes

    def _mxnet_sizes(self, w: int, h: int) -> list[Size]:
        """A square of every size, then the first size in every ratio but the first, which is taken to be 1."""
        shapes = [(size, 1.0) for size in self.min_sizes]
        shapes += [(self.min_sizes[0], math.sqrt(ratio)) for ratio in self.aspect_ratios[1:]]
        return [(size * root * h / w, size / root) for size, root in shapes]


def _sides(x: Tensor) -> tuple[int, int]:
    *_, h, w = 1, *x.shape
    return w, h
