"""Between floats and whole numbers. Scales and the sums that they act on stay in fp32 in every precision."""

from __future__ import annotations

from collections.abc import Iterator

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Operand, Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.fused_activation import ACTIVATIONS, FusedActivation
from ncnnpy.layers.params import Floats, Int


def along(values: Tensor, x: Tensor, axis: int = 0) -> Tensor:
    """A vector shaped so that it broadcasts along one axis of `x`."""
    axis = x.axis(axis)
    if values.size != x.shape[axis]:
        raise ShapeError(f"it has {values.size} scales or biases for {x.shape[axis]} channels")
    return values.reshape(-1, *(1,) * (x.rank - 1 - axis))


def quantize(x: Tensor, scale: Operand) -> Tensor:
    return (x * scale).wide().apply(Fn.QUANTIZE)


class _Scaling(Layer):
    def factor(self, name: str, x: Tensor) -> Operand:
        """A stored array that has one value for all of `x`, or one for each channel. A vector is one channel."""
        values = self.arrays[name]
        return float(values[0]) if values.size == 1 or x.rank == 1 else along(self.weight(name).wide(), x)

    def dequantize(self, x: Tensor, scale: str) -> Tensor:
        scaled = x.wide() * self.factor(scale, x)
        return scaled + self.factor("bias_data", x) if "bias_data" in self.arrays else scaled


@builtin
class Quantize(_Scaling):
    """x * scale, rounded to int8."""

    scale_data_size = Int(0, 1, least=1)

    def stored(self) -> Iterator[Weight]:
        yield Weight("scale_data", (self.scale_data_size,), typical=(30, 40))

    def lower(self, x: Tensor) -> Tensor:
        return quantize(x, self.factor("scale_data", x))


@builtin
class Dequantize(_Scaling):
    """x * scale + bias, from whole numbers to floats."""

    scale_data_size = Int(0, 1, least=1)
    bias_data_size = Int(1, least=0)

    def stored(self) -> Iterator[Weight]:
        yield Weight("scale_data", (self.scale_data_size,), typical=(0.001, 0.002))
        if self.bias_data_size:
            yield Weight("bias_data", (self.bias_data_size,))

    def lower(self, x: Tensor) -> Tensor:
        return self.dequantize(x, "scale_data")


@builtin
class Requantize(_Scaling, FusedActivation):
    """activation(x * scale_in + bias) * scale_out, from whole numbers to int8."""

    scale_in_data_size = Int(0, 1, least=1)
    scale_out_data_size = Int(1, 1, least=1)
    bias_data_size = Int(2, least=0)
    activation_type = Int(3, choices=ACTIVATIONS)
    activation_params = Floats(4)

    def stored(self) -> Iterator[Weight]:
        yield Weight("scale_in_data", (self.scale_in_data_size,), typical=(0.001, 0.002))
        yield Weight("scale_out_data", (self.scale_out_data_size,), typical=(30, 40))
        if self.bias_data_size:
            yield Weight("bias_data", (self.bias_data_size,))

    def lower(self, x: Tensor) -> Tensor:
        return quantize(self.activate(self.dequantize(x, "scale_in_data")), self.factor("scale_out_data", x))
