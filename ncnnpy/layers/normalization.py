"""Layers that rescale values by statistics of the blob itself."""

from __future__ import annotations

from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.arithmetic import affine, power
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Float, Int


@builtin
class Softmax(Layer):
    """exp(x), divided by its sum along an axis."""

    axis = Int(0)
    fixbug0 = Flag(1)

    def check(self) -> None:
        if self.axis and not self.fixbug0:
            raise self.error("it comes from an old converter that counted axes differently: convert the model again")

    def lower(self, x: Tensor) -> Tensor:
        return x.softmax(self.axis)


@builtin
class LRN(Layer):
    """x / (bias + alpha * the mean square around it) ** beta, over neighbouring channels or pixels."""

    region_type = Int(0, choices=range(2))
    local_size = Int(1, 5, least=1)
    alpha = Float(2, 1.0)
    beta = Float(3, 0.75)
    bias = Float(4, 1.0)

    def lower(self, x: Tensor) -> Tensor:
        x.expect(1, 2, 3)
        picture = x.with_rank(3).wide()
        squares = picture * picture
        size = self.local_size
        border = (size // 2, (size - 1) // 2)
        if self.region_type:
            mean = squares.pool(Reducer.MEAN, (size, size), (1, 1), (border, border))
        else:
            c, h, w = picture.shape
            rows = squares.moveaxis(0, 2).reshape(1, h * w, c)
            mean = rows.pool(Reducer.MEAN, (1, size), (1, 1), ((0, 0), border)).reshape(h, w, c).moveaxis(2, 0)
        return x * power(affine(mean.reshape(*x.shape), self.alpha, self.bias), -self.beta)
