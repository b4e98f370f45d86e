"""Layers that give the same values, in the same order, another shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

from ncnnpy.errors import ShapeError
from ncnnpy.graph import build
from ncnnpy.graph.node import Shape
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers import expression
from ncnnpy.layers.axes import NAMES, UNSET, lengths, refuse_callers_batch
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Int, Text

_NO_BATCH = 233


@builtin
class Reshape(Layer):
    """The same values in a given or computed shape, in which 0 keeps a length and -1 takes what is left."""

    w = Int(0, UNSET)
    h = Int(1, UNSET)
    d = Int(11, UNSET)
    c = Int(2, UNSET)
    shape_expr = Text(6)
    input_batch_axis = Int(12, _NO_BATCH)
    output_batch_axis = Int(13, _NO_BATCH)

    def check(self) -> None:
        if self.shape_expr:
            try:
                expression.check(self.shape_expr)
            except ValueError as error:
                raise self.error(str(error)) from error
        elif self.w == UNSET:
            raise self.error("it gives no shape")

    def lower(self, x: Tensor, *references: Tensor) -> Tensor:
        wanted = expression.evaluate_on(self.shape_expr, [x, *references])[::-1] if self.shape_expr else self._given()
        if (self.input_batch_axis, self.output_batch_axis) != (_NO_BATCH, _NO_BATCH):
            return self._with_batch(x, wanted)
        _check_rank(len(wanted))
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
        whole = x.rebatch(1, x.batch, *x.shape)
        if self.input_batch_axis != _NO_BATCH:
            whole = whole.moveaxis(0, self.input_batch_axis)
        elif x.batch > 1:
            raise build.BatchError("its input is a batch, and it has no input_batch_axis")
        else:
            whole = x
        if 0 in wanted[whole.rank :]:
            raise ShapeError(f"{tuple(wanted)} keeps the length of an axis that the input lacks")
        whole = whole.reshape(*self._filled([n or whole.shape[i] for i, n in enumerate(wanted)], whole.size))
        if self.output_batch_axis != _NO_BATCH:
            whole = whole.moveaxis(self.output_batch_axis, 0)
            whole = whole.rebatch(*whole.shape)
        _check_rank(whole.rank)
        return whole


_FIXED_SIZE = (
    ". The model is fixed at one input size by its Reshapes: feed the size that it was converted for, "
    "or convert it again with a second input shape"
)


def _check_rank(rank: int) -> None:
    if rank not in NAMES:
        raise ShapeError(f"the result would have {rank} axes; a blob has 1 to {max(NAMES)}")
