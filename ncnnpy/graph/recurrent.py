"""The one primitive that loops over time. What does not depend on the state is left to a matmul before it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Node
from ncnnpy.graph.tensor import Tensor, same_batch


class Cell(IntEnum):
    """What one step does. The numbers are known to the shaders."""

    RNN = 0
    GRU = 1
    LSTM = 2

    @property
    def gates(self) -> int:
        return {Cell.RNN: 1, Cell.GRU: 3, Cell.LSTM: 4}[self]


@dataclass(frozen=True)
class Recurrent(ops.Op):
    """T steps of a cell with G gates of H units and P outputs, for each of n samples and D directions on its own.

    P is H, except in an LSTM with a projection. The operands, which all have the dtype of the result:

    0. x (n, T, D, G * H): the inputs' share of the gates, biases included. Unit j of gate g is at g * H + j.
    1. state (n, D, S): the P values of h, followed in an LSTM by the H values of c.
    2. weights (D, P, G * H).
    3. In a GRU, bias (D, H). In an LSTM with a projection, projection (D, H, P). Otherwise there is none.

    Direction d visits t from 0 up, or from T - 1 down if `backward[d]`. With a = x[t, d] and b = h @ weights[d],
    each cut into its gates a0, a1... and b0, b1..., a step is:

        RNN   h = tanh(a0 + b0)
        GRU   r = sigmoid(a0 + b0);  u = sigmoid(a1 + b1)
              h = (1 - u) * tanh(a2 + r * (b2 + bias[d])) + u * h
        LSTM  c = sigmoid(a1 + b1) * c + sigmoid(a0 + b0) * tanh(a3 + b3)
              h = sigmoid(a2 + b2) * tanh(c), and then h = h @ projection[d] if there is one

    If `quantized`, b alone is worked out from QUANTIZE(h * s) * (1 / s) in place of h, where s is 127 / max(abs(h)),
    or 1 if h is all zeros.

    The result is (n, T * D * P + D * S). A sample's row is the h of each step as (T, D, P), indexed by t whatever
    the direction, and then the last state as (D, S). That state is all that a step hands to the next, so a run
    of steps can be stopped, and taken up again from the result.
    """

    cell: Cell
    backward: tuple[bool, ...]
    quantized: bool


def recur(op: Recurrent, x: Tensor, state: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs as (T, D * P), and the last state as (D, S). `weights` are operands 2 and up."""
    steps, directions, _ = x.shape
    outputs = steps * directions * weights[0].shape[1]
    dtype = DType.WIDE if x.dtype is DType.WIDE else DType.FLOAT
    operands = [*same_batch([x, state]), *(build.reshape(w.node, w.shape) for w in weights)]
    shape = (operands[0].shape[0], outputs + state.size)
    packed = Tensor(Node(op, tuple(build.cast(operand, dtype) for operand in operands), shape, dtype))
    return packed[:outputs].reshape(steps, -1), packed[outputs:].reshape(*state.shape)
