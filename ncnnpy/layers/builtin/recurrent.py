"""RNN, GRU and LSTM: one matmul for the inputs of all steps, then one loop over time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from ncnnpy.errors import ShapeError
from ncnnpy.format.weights import Weight
from ncnnpy.graph.recurrent import Cell, Recurrent, recur
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.dynamic_int8 import EACH_ROW, Quantized
from ncnnpy.layers.common.weight_formats import floats, matrix, scales
from ncnnpy.layers.params import Flag, Int

_BACKWARD = {0: (False,), 1: (True,), 2: (False, True)}
"""For each value of `direction`, which of the passes run from the last step to the first."""


class _Recurrent(Layer):
    """The blobs after the first, in and out, are the optional states, each with a row for each direction."""

    num_output = Int(0, least=1)
    weight_data_size = Int(1, least=1)
    direction = Int(2, choices=_BACKWARD)
    int8_scale_term = Flag(8)

    cell: ClassVar[Cell]
    bias_rows: ClassVar[int]

    @property
    def units(self) -> int:
        return self.num_output

    @property
    def state_widths(self) -> tuple[int, ...]:
        return (self.num_output,)

    @property
    def _passes(self) -> int:
        return len(_BACKWARD[self.direction])

    @property
    def _rows(self) -> int:
        """Of each weight matrix: one for each unit of each gate of each direction."""
        return self._passes * self.cell.gates * self.units

    def check(self) -> None:
        if self.weight_data_size % self._rows:
            raise self.error(f"weight_data_size {self.weight_data_size} does not divide into {self._rows} rows")
        if len(self.bottoms) not in (1, 1 + len(self.state_widths)):
            raise self.error(f"it takes all of its {len(self.state_widths)} states as inputs, or none")

    def stored(self) -> Iterator[Weight]:
        width = self.weight_data_size // self._rows
        yield matrix("weight_xc_data", (self._rows, width), width, self.int8_scale_term)
        yield Weight("bias_c_data", (self._passes, self.bias_rows, self.units), tagged=True)
        # Weaker recurrence makes a seeded cell forget, so that rounding errors die away.
        yield matrix("weight_hc_data", (self._rows, self.num_output), 4 * self.num_output, self.int8_scale_term)
        if self.units != self.num_output:
            yield Weight.matrix("weight_hr_data", (self._passes, self.num_output, self.units), self.units)
        if self.int8_scale_term:
            yield scales("weight_xc_data_int8_scales", (self._rows,), width)
            yield scales("weight_hc_data_int8_scales", (self._rows,), 4 * self.num_output)

    def extra_operands(self) -> list[Tensor]:
        """Operand 3 of `Recurrent`, for the cells that have it."""
        return []

    def lower(self, x: Tensor, *states: Tensor) -> Sequence[Tensor]:
        steps, width = x.with_rank(2).shape[-2:]
        if x.size != steps * width:
            raise ShapeError("it takes one sequence, as (steps, width)")
        x = x.reshape(steps, width)
        if self.int8_scale_term:
            shares = Quantized.measure(x, EACH_ROW) @ self._quantized("weight_xc_data").moveaxis(0, 1)
            weights = self._quantized("weight_hc_data").restored()
        else:
            shares = x @ floats(self, "weight_xc_data").transpose(1, 0)
            weights = floats(self, "weight_hc_data")
        shares = shares + floats(self, "bias_c_data")[:, : self.cell.gates].reshape(-1)
        outputs, last = recur(
            Recurrent(self.cell, _BACKWARD[self.direction], self.int8_scale_term),
            shares.reshape(steps, self._passes, -1),
            self._first_state(states),
            weights.reshape(self._passes, -1, self.num_output).transpose(0, 2, 1),
            *self.extra_operands(),
        )
        hidden = last[:, : self.num_output]
        return [outputs, hidden, last[:, self.num_output :]] if self.cell is Cell.LSTM else [outputs, hidden]

    def _quantized(self, name: str) -> Quantized:
        return Quantized.stored(self.weight(name), self.weight(f"{name}_int8_scales"))

    def _first_state(self, states: Sequence[Tensor]) -> Tensor:
        if not states:
            return Tensor.full((self._passes, sum(self.state_widths)), 0)
        for state, width in zip(states, self.state_widths, strict=True):
            if state.shape[-1] != width or state.size != self._passes * width:
                raise ShapeError(f"a state of {state.shape} is not the {(self._passes, width)} that it takes")
        return concat([state.reshape(self._passes, -1) for state in states], 1)


@builtin
class RNN(_Recurrent):
    """h = tanh(W x + U h + b) along a (steps, width) sequence: forwards, backwards, or both side by side."""

    cell = Cell.RNN
    bias_rows = 1


@builtin
class GRU(_Recurrent):
    """A gated recurrent unit along a (steps, width) sequence: forwards, backwards, or both side by side."""

    cell = Cell.GRU
    bias_rows = 4  # the last is added to the state's share of the third gate, before the reset gate scales that

    def extra_operands(self) -> list[Tensor]:
        return [self.weight("bias_c_data")[:, self.cell.gates :].reshape(-1, self.units)]


@builtin
class LSTM(_Recurrent):
    """A long short-term memory along a (steps, width) sequence, projected if hidden_size is not num_output."""

    hidden_size = Int(3, _Recurrent.num_output, least=1)

    cell = Cell.LSTM
    bias_rows = 4

    @property
    def units(self) -> int:
        return self.hidden_size

    @property
    def state_widths(self) -> tuple[int, ...]:
        return self.num_output, self.hidden_size

    def extra_operands(self) -> list[Tensor]:
        return [floats(self, "weight_hr_data").transpose(0, 2, 1)] if self.units != self.num_output else []
