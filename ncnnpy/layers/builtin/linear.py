"""Weighted sums with a bias and an activation, in floats or in int8: InnerProduct, and the base of convolutions."""

from __future__ import annotations

from collections.abc import Iterator

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.node import DType
from ncnnpy.graph.tensor import Tensor, where
from ncnnpy.layers.base import builtin
from ncnnpy.layers.builtin.quantization import along, quantize
from ncnnpy.layers.common.fused_activation import FusedActivation
from ncnnpy.layers.params import Flag, Int

_REQUANTIZING = 100
"""An `int8_scale_term` above this asks for an int8 result."""


class Linear(FusedActivation):
    """The weights are one row for each output channel."""

    num_output = Int(0, least=0)
    bias_term = Flag(5)
    weight_data_size = Int(6, least=0)

    @property
    def fan_in(self) -> int:
        return self.weight_data_size // self.num_output

    def check_rows(self, multiple: int = 1) -> None:
        """The weights must make `num_output` rows, whose length is a multiple of `multiple`."""
        if self.num_output < 1:
            raise self.error("num_output must be at least 1")
        if self.weight_data_size < 1 or self.weight_data_size % (self.num_output * multiple):
            raise self.error(
                f"weight_data_size must be a positive multiple of {self.num_output * multiple}, "
                f"not {self.weight_data_size}"
            )

    def stored(self) -> Iterator[Weight]:
        yield Weight.matrix("weight_data", (self.num_output, self.fan_in), self.fan_in)
        if self.bias_term:
            yield Weight("bias_data", (self.num_output,))

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The input and the rows of weights, as they are to be multiplied."""
        weights = self.weight("weight_data")
        if weights.dtype is DType.INT8:
            raise self.error("its weights are int8, but it has no scales for them")
        return x, weights

    def bias(self) -> Tensor | None:
        return self.weight("bias_data") if self.bias_term else None

    def finish(self, sums: Tensor, bias: Tensor | None, axis: int = 0) -> Tensor:
        """The result, from sums that have the output channels on `axis`."""
        return self.activate(sums if bias is None else sums + along(bias, sums, axis))

    def multiply(self, x: Tensor) -> Tensor:
        """The result for a vector, or for each row of a matrix."""
        x, weights = self.operands(x)
        return self.finish(x @ weights.transpose(1, 0), self.bias(), axis=-1)


class Int8Linear(Linear):
    """With an `int8_scale_term`, input and weights are scaled to int8, and their sums are scaled back."""

    int8_scale_term = Int(8, least=0)

    @property
    def weight_scale_count(self) -> int:
        """Each scale serves an equal run of rows."""
        return self.num_output

    @property
    def requantizes(self) -> bool:
        return self.int8_scale_term > _REQUANTIZING

    def stored(self) -> Iterator[Weight]:
        yield from super().stored()
        if self.int8_scale_term:
            filling = 127 / Weight.matrix("", (), self.fan_in).typical[1]
            yield Weight("weight_data_int8_scales", (self.weight_scale_count,), typical=(0.8 * filling, filling))
            yield Weight("bottom_blob_int8_scales", (1,), typical=(30, 40))
        if self.requantizes:
            yield Weight("top_blob_int8_scales", (1,), typical=(30, 40))

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if not self.int8_scale_term:
            return super().operands(x)
        weights = self.weight("weight_data")
        if weights.dtype is not DType.INT8:
            weights = quantize(weights, along(self._weight_scales(), weights))
        return x if x.dtype is DType.INT8 else quantize(x, self._scale("bottom_blob_int8_scales")), weights

    def finish(self, sums: Tensor, bias: Tensor | None, axis: int = 0) -> Tensor:
        if not self.int8_scale_term:
            return super().finish(sums, bias, axis)
        scales = self._weight_scales()
        # A row of zeros has the scale 0.
        back = where(scales, 1.0 / (scales * self._scale("bottom_blob_int8_scales")), 0.0)
        result = super().finish(sums * along(back, sums, axis), bias, axis)
        return quantize(result, self._scale("top_blob_int8_scales")) if self.requantizes else result

    def _weight_scales(self) -> Tensor:
        scales = self.weight("weight_data_int8_scales").wide().reshape(-1, 1)
        return scales.broadcast_to(scales.size, self.num_output // scales.size).reshape(-1)

    def _scale(self, name: str) -> float:
        return float(self.arrays[name][0])


@builtin
class InnerProduct(Int8Linear):
    """A fully connected layer, over each row of a matrix whose rows fit it, and else over the whole blob."""

    bias_term = Flag(1)
    weight_data_size = Int(2, least=0)

    @property
    def requantizes(self) -> bool:
        return False

    def check(self) -> None:
        super().check()
        self.check_rows()

    def lower(self, x: Tensor) -> Tensor:
        if x.rank == 2 and x.shape[1] == self.fan_in:
            return self.multiply(x)
        if x.size != self.fan_in:
            raise ShapeError(f"it takes {self.fan_in} values, not {x.size}")
        return self.multiply(x.reshape(-1))
