"""What layers compute with: a node seen as one sample, with NumPy's notation.

Shapes and axes here leave the batch out. Unlike NumPy's, an index may not run past the end of its axis.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Node, Shape, constant
from ncnnpy.graph.ops import Pair, Reducer

Operand: TypeAlias = "Tensor | float"
_NO_PADS = ((0, 0), (0, 0))


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    node: Node

    __array_ufunc__ = None  # makes `numpy_scalar * tensor` call our operators

    @staticmethod
    def of(values: ArrayLike) -> Tensor:
        """A constant, such as a table worked out from shapes."""
        return Tensor(constant(np.array(values, np.float32, ndmin=1)[None]))

    @staticmethod
    def full(shape: Sequence[int], value: float) -> Tensor:
        return Tensor(build.full((1, *shape), value))

    @property
    def shape(self) -> Shape:
        return self.node.shape[1:]

    @property
    def rank(self) -> int:
        return len(self.node.shape) - 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def batch(self) -> int:
        return self.node.shape[0]

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    def axis(self, axis: int) -> int:
        """`axis`, which may count from the end, as a checked position from the front."""
        if not -self.rank <= axis < self.rank:
            raise ShapeError(f"{self.shape} has no axis {axis}")
        return axis % self.rank

    def expect(self, *ranks: int) -> Shape:
        """The shape, once it is seen to have one of these ranks."""
        if self.rank not in ranks:
            raise ShapeError(f"it takes {' or '.join(map(str, ranks))} axes, not the {self.rank} of {self.shape}")
        return self.shape

    def wide(self) -> Tensor:
        """The same values kept in fp32 in every precision, as is all that the layer then computes from them."""
        return Tensor(build.cast(self.node, DType.WIDE))

    # Element-wise arithmetic. Operands of lower rank are aligned with the last axes.

    def __add__(self, other: Operand) -> Tensor:
        return apply(Fn.ADD, self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply(Fn.SUB, self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return apply(Fn.SUB, other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return apply(Fn.MUL, self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return apply(Fn.DIV, self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return apply(Fn.DIV, other, self)

    def __neg__(self) -> Tensor:
        return self * -1.0

    def __lt__(self, other: Operand) -> Tensor:
        return apply(Fn.LESS, self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return apply(Fn.LESS, other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def apply(self, fn: Fn, *others: Operand) -> Tensor:
        return apply(fn, self, *others)

    # Views.

    def reshape(self, *shape: int) -> Tensor:
        """One length may be -1, for whatever is left."""
        if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0 and self.size % known == 0:
            shape = tuple(self.size // known if n == -1 else n for n in shape)
        return Tensor(build.reshape(self.node, (self.batch, *shape)))

    def rebatch(self, batch: int, *shape: int) -> Tensor:
        """A reshape that takes in the batch axis, to fold another axis into it or out of it."""
        return Tensor(build.reshape(self.node, (batch, *shape)))

    def transpose(self, *axes: int) -> Tensor:
        return Tensor(build.transpose(self.node, (0, *(axis + 1 for axis in axes))))

    def moveaxis(self, source: int, target: int) -> Tensor:
        axes = list(range(self.rank))
        axes.insert(self.axis(target), axes.pop(self.axis(source)))
        return self.transpose(*axes)

    def broadcast_to(self, *shape: int) -> Tensor:
        return Tensor(build.broadcast(self.with_rank(len(shape)).node, (self.batch, *shape)))

    def with_rank(self, rank: int) -> Tensor:
        """With leading axes of length 1 added."""
        return self if rank <= self.rank else self.reshape(*(1,) * (rank - self.rank), *self.shape)

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Tensor:
        """Slices of the leading axes."""
        slices = index if isinstance(index, tuple) else (index,)
        ranges = [range(n) for n in self.node.shape]
        for axis, part in enumerate(slices):
            length = self.shape[self.axis(axis)]
            if any(end is not None and not -length <= end <= length for end in (part.start, part.stop)):
                raise ShapeError(f"{self.shape} is too small to take {part.start}:{part.stop} of axis {axis}")
            ranges[axis + 1] = range(length)[part]
        return Tensor(build.select(self.node, ranges))

    def slice(self, axis: int, start: int | None = None, stop: int | None = None, step: int | None = None) -> Tensor:
        return self[(*(np.s_[:],) * self.axis(axis), np.s_[start:stop:step])]

    # Moving values.

    def pad(self, widths: Sequence[Pair], value: float = 0.0) -> Tensor:
        """`widths` holds the border before and after each of the last axes."""
        self.axis(-len(widths))
        return Tensor(build.pad(self.node, [*[(0, 0)] * (self.rank + 1 - len(widths)), *widths], value))

    def take(self, index: Tensor, axis: int) -> Tensor:
        """As `numpy.take` with mode "clip": the axes of `index` replace `axis`."""
        axis = self.axis(axis)
        taken = Tensor(build.gather(self.node, index.reshape(-1).node, axis + 1))
        return taken.reshape(*self.shape[:axis], *index.shape, *self.shape[axis + 1 :])

    def resample(self, rows: Array, columns: Array, reducer: Reducer = Reducer.SUM) -> Tensor:
        """A (c, h, w) picture filtered by two tables; see `ops.Resample`."""
        channels = self.expect(3)[0]
        tables = (constant(np.asarray(table, np.float32)) for table in (rows, columns))
        shape = build.sized((self.batch, channels, len(rows), len(columns)))
        dtype = DType.FLOAT if self.dtype is DType.INT8 else self.dtype
        return Tensor(Node(ops.Resample(reducer), (self.node, *tables), shape, dtype))

    # Sums.

    def conv(
        self,
        weights: Tensor,
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
        pads: Sequence[Pair] = _NO_PADS,
        groups: int = 1,
    ) -> Tensor:
        """A (c, h, w) picture convolved with (out, c / groups, kh, kw) weights. Pairs are (down, across)."""
        self.expect(3)
        if weights.batch > 1:
            raise build.BatchError("each sample of the batch has weights of its own")
        return Tensor(
            build.conv(self.node, build.reshape(weights.node, weights.expect(4)), stride, dilation, pads, groups)
        )

    def pool(self, reducer: Reducer, kernel: Pair, stride: Pair, pads: Sequence[Pair] = _NO_PADS) -> Tensor:
        self.expect(3)
        return Tensor(build.pool(self.node, reducer, kernel, stride, pads))

    def __matmul__(self, other: Tensor) -> Tensor:
        """As NumPy's, but the right operand has at least two axes."""
        other.axis(-2)
        if other.rank == 2 and other.batch == 1:
            return Tensor(build.matmul(self.node, build.reshape(other.node, other.shape)))
        rank = max(self.rank, other.rank)
        product = Tensor(build.matmul(self.with_rank(rank).node, other.with_rank(rank).node))
        return product.reshape(*product.shape[:-2], -1) if self.rank == 1 else product

    def reduce(self, reducer: Reducer, axes: Iterable[int]) -> Tensor:
        """The reduced axes stay, with length 1."""
        return Tensor(build.reduce(self.node, reducer, (self.axis(axis) + 1 for axis in axes)))

    def normalize(self, axes: Iterable[int], eps: float, centre: bool = True) -> Tensor:
        op = ops.Normalize(tuple(sorted(self.axis(axis) + 1 for axis in axes)), float(eps), centre)
        return Tensor(build.same_shape(op, self.node))

    def softmax(self, axis: int) -> Tensor:
        return Tensor(build.same_shape(ops.Softmax(self.axis(axis) + 1), self.node))

    def cumsum(self, axis: int) -> Tensor:
        return Tensor(build.same_shape(ops.Scan(self.axis(axis) + 1), self.node))


def apply(fn: Fn, *args: Operand) -> Tensor:
    """An element-wise function of tensors and numbers."""
    rank = max(arg.rank for arg in args if isinstance(arg, Tensor))
    return Tensor(build.apply(fn, *(arg.with_rank(rank).node if isinstance(arg, Tensor) else arg for arg in args)))


def where(condition: Tensor, then: Operand, otherwise: Operand) -> Tensor:
    return apply(Fn.SELECT, condition, then, otherwise)


def same_batch(tensors: Sequence[Tensor]) -> list[Node]:
    """The tensors' nodes, with those that have one sample repeated to the batch of the others."""
    batch = max(x.batch for x in tensors)
    return [build.broadcast(x.node, (batch, *x.shape)) for x in tensors]


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return Tensor(build.concat(same_batch(parts), parts[0].axis(axis) + 1))


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Of (heads, length, depth) tensors; see `ops.Attention`."""
    for x in (q, k, v):
        x.expect(3)
    nodes = same_batch([q, k, v] if mask is None else [q, k, v, mask])
    return Tensor(
        build.attention(nodes[0], nodes[1], nodes[2], None if mask is None else mask.with_rank(3).node, scale)
    )


def rotate(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Of a (heads, length, depth) tensor; see `ops.Rotate`."""
    nodes = same_batch([x, cos, sin])
    return Tensor(Node(ops.Rotate(interleaved), tuple(nodes), nodes[0].shape, build.result_dtype(nodes[:1])))
