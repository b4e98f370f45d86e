"""ncnn's names for the axes of a blob, and values that belong to each of its channels."""

from __future__ import annotations

from ncnnpy.errors import ShapeError
from ncnnpy.graph import ops
from ncnnpy.graph.build import BatchError
from ncnnpy.graph.node import Shape, in_order
from ncnnpy.graph.tensor import Tensor

NAMES = {1: "w", 2: "hw", 3: "chw", 4: "cdhw"}
"""The axes of a blob of each rank, outermost first."""

MAX_RANK = max(NAMES)

UNSET = -233
"""What a .param writes for a length or a position that it leaves open."""


def lengths(shape: Shape) -> dict[str, int]:
    """The lengths c, d, h and w, in that order. An axis that the blob lacks counts as 1."""
    return dict.fromkeys(NAMES[4], 1) | dict(zip(NAMES[len(shape)], shape, strict=True))


def axis_of(x: Tensor, axis: int) -> int:
    """A layer's `axis` as a position from the front. On a vector, ncnn ignores what the layer says."""
    return x.axis(axis) if x.rank > 1 else 0


def within_channel(x: Tensor) -> range:
    """The axes other than c. A vector or a matrix is a single channel."""
    return range(x.rank > 2, x.rank)


def check_rank(rank: int) -> None:
    """For results whose axes the parameters set."""
    if rank not in NAMES:
        raise ShapeError(f"the result would have {rank} axes; a blob has 1 to {MAX_RANK}")


def per_row(values: Tensor, x: Tensor) -> Tensor:
    """One value for each position on the first axis of `x`, shaped to broadcast over the others."""
    if values.size != x.shape[0]:
        raise ShapeError(f"it takes {values.size} channels, not {x.shape[0]}")
    return values.reshape(-1, *(1,) * (x.rank - 1))


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """As `per_row`, for the layers to which a vector or a matrix is a single channel."""
    return per_row(values, x) if x.rank > 2 else values[:1]


def refuse_callers_batch(x: Tensor) -> None:
    """For layers that look at the batch axis: that must be the model's own, and not several feeds run as one."""
    if x.batch > 1 and any(isinstance(node.op, ops.Input) and node.shape[0] > 1 for node in in_order([x.node])):
        raise BatchError("the model uses the batch axis itself")
