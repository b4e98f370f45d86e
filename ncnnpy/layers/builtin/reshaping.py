"""Layers that give the same values, in the same order, another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

from ncnnpy.errors import ShapeError
from ncnnpy.format.param import Value
from ncnnpy.graph import build
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common import expression
from ncnnpy.layers.common.axes import NAMES, UNSET, check_rank, lengths, refuse_callers_batch
from ncnnpy.layers.params import Flag, Int, Ints, Text

_NO_BATCH = 233
_FIXED_SIZE = (
    ". The model is fixed at one input size by its Reshapes: feed the size that it was converted for, "
    "or convert it again with a second input shape"
)


@builtin
class Reshape(Layer):
    """The same values in a given or computed shape, in which 0 keeps a length and -1 takes what is left."""

    w = Int(0, UNSET)
    h = Int(1, UNSET)
    d = Int(11, UNSET)
    c = Int(2, UNSET)
    permute = Flag(3)
    shape_expr = Text(6)
    input_batch_axis = Int(12, _NO_BATCH)
    output_batch_axis = Int(13, _NO_BATCH)

    @property
    def moves_batch(self) -> bool:
        return (self.input_batch_axis, self.output_batch_axis) != (_NO_BATCH, _NO_BATCH)

    def check(self) -> None:
        if self.permute:
            raise self.error("ncnn no longer has its permute option: convert the model again")
        if self.shape_expr:
            expression.check_in(self, self.shape_expr)
        elif self.w == UNSET:
            raise self.error("it gives no shape")

    def lower(self, x: Tensor, *references: Tensor) -> Tensor:
        wanted = expression.evaluate_on(self.shape_expr, [x, *references])[::-1] if self.shape_expr else self._given()
        if self.moves_batch:
            return self._with_batch(x, wanted)
        check_rank(len(wanted))
        old = lengths(x.shape)
        return x.reshape(
            *self._filled([n or old[axis] for n, axis in zip(wanted, NAMES[len(wanted)], strict=True)], x.size)
        )

    def _given(self) -> list[int]:
        rank = len(list(takewhile(lambda n: n != UNSET, (self.w, self.h, self.c, self.d))))
        return [getattr(self, axis) for axis in NAMES[rank]]

    def _filled(self, shape: Sequence[int], size: int) -> Shape:
        """`shape` with its -1 worked out, once it is seen to hold `size` values."""
        if shape.count(-1) > 1 or min(shape) < -1:
            raise ShapeError(f"{tuple(shape)} is not a shape")
        known = abs(math.prod(shape))
        filled = tuple(size // known if n == -1 else n for n in shape)
        if math.prod(filled) != size:
            advice = "" if self.shape_expr else _FIXED_SIZE
            raise ShapeError(f"{size:,} values cannot take the shape {tuple(shape)}{advice}")
        return filled

    def _with_batch(self, x: Tensor, wanted: Sequence[int]) -> Tensor:
        """The batch is put among the input's axes, and after the reshape one axis is taken out to be the batch."""
        refuse_callers_batch(x)
        whole = x
        if self.input_batch_axis != _NO_BATCH:
            whole = x.rebatch(1, x.batch, *x.shape).moveaxis(0, self.input_batch_axis)
        elif x.batch > 1:
            raise build.BatchError("its input is a batch, and it has no input_batch_axis")
        if 0 in wanted[whole.rank :]:
            raise ShapeError(f"{tuple(wanted)} keeps the length of an axis that the input lacks")
        whole = whole.reshape(*self._filled([n or whole.shape[i] for i, n in enumerate(wanted)], whole.size))
        if self.output_batch_axis != _NO_BATCH:
            whole = whole.moveaxis(self.output_batch_axis, 0)
            whole = whole.rebatch(*whole.shape)
        check_rank(whole.rank)
        return whole


@builtin
class Flatten(Layer):
    """All values as one vector."""

    def lower(self, x: Tensor) -> Tensor:
        return x.reshape(-1)


class _FlagOrOldAxes(Flag):
    """Some old converters wrote ONNX's axes under this key. ncnn has always read such an array as 0."""

    def parse(self, value: Value) -> bool:
        return not isinstance(value, list) and super().parse(value)


@builtin
class Squeeze(Layer):
    """The blob without those of the chosen axes that have length 1."""

    squeeze_w = _FlagOrOldAxes(0)
    squeeze_h = Flag(1)
    squeeze_d = Flag(11)
    squeeze_c = Flag(2)
    axes = Ints(3)

    def lower(self, x: Tensor) -> Tensor:
        if self.axes:
            chosen = [i in self.axes or i - x.rank in self.axes for i in range(x.rank)]
        else:
            chosen = [getattr(self, f"squeeze_{axis}") for axis in NAMES[x.rank]]
        return x.reshape(*[n for n, drop in zip(x.shape, chosen, strict=True) if n > 1 or not drop] or [1])


@builtin
class ExpandDims(Layer):
    """The blob with new axes of length 1, at given positions of the result."""

    axes = Ints(3)

    def lower(self, x: Tensor) -> Tensor:
        rank = x.rank + len(self.axes)
        new = {axis % rank for axis in self.axes if -rank <= axis < rank}
        # ncnn passes over axes that the result lacks, and leaves alone a blob that would get too many.
        if not new or rank not in NAMES:
            return x
        old = iter(x.with_rank(rank - len(new)).shape)
        return x.reshape(*(1 if axis in new else next(old) for axis in range(rank)))
