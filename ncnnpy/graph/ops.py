"""The primitives. They know nothing of ncnn's layers or of memory layout.

Axis 0 of every tensor that depends on an input is the batch, and pictures are (n, c, h, w).
A primitive holds only what the shapes of its operands and of its result do not already say.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar

from ncnnpy.arrays import Array
from ncnnpy.graph.expr import Expr

Pair = tuple[int, int]


class Reducer(IntEnum):
    """How many values become one. The numbers are known to the shaders."""

    SUM = 0
    MEAN = 1
    MAX = 2
    MIN = 3
    PRODUCT = 4
    SUM_OF_SQUARES = 5


@dataclass(frozen=True)
class Op:
    """The base of all primitives."""

    runs_on_host: ClassVar[bool] = True
    """Whether the NumPy back end has it."""

    @property
    def folds(self) -> bool:
        """Whether it may become a constant if its operands are."""
        return self.runs_on_host


@dataclass(frozen=True)
class Input(Op):
    name: str
    external: bool = False
    """Whether each run names the memory that it is in: a device array, or pictures of any size."""


@dataclass(frozen=True)
class Constant(Op):
    """An array that is worked out only when a back end has nothing stored under its `key`.

    That is how plans for different input sizes share one copy of the weights.
    """

    key: Hashable
    value: Callable[[], Array] = field(compare=False, repr=False)
    stored: str = field(default="f4", compare=False)
    """The narrowest dtype that is known to hold it exactly."""


@dataclass(frozen=True, kw_only=True)
class BlockMatrix(Constant):
    """A (k, n) matrix that is stored in levels of a few bits. It is never folded, so that a device can keep it so.

    `levels` has a row of bytes for each column, signed and packed from the low bits up. Each `block` of a column's
    levels is divided by one of its `divisors`.
    """

    bits: int
    block: int
    levels: Array = field(compare=False, repr=False)
    divisors: Array = field(compare=False, repr=False)


@dataclass(frozen=True)
class Cache(Op):
    """The (1, heads, length, depth) keys or values that an earlier run left on the device; see `caches.py`."""

    name: str
    length: int


@dataclass(frozen=True)
class Append(Op):
    """Operands x (1, heads, l, depth) and a span (1, 2). Writes x into a cache from position span[0] on.

    The result is the whole cache, of which `Attention` reads the first span[1] positions. Without a span, x is all.
    """

    name: str

    @property
    def folds(self) -> bool:
        return False


@dataclass(frozen=True)
class Map(Op):
    """An expression of operands of equal rank, whose axes of length 1 are broadcast."""

    expr: Expr


@dataclass(frozen=True)
class View(Op):
    """The base of the primitives that only rearrange their operand, and seldom need a copy."""


@dataclass(frozen=True)
class Reshape(View):
    pass


@dataclass(frozen=True)
class Transpose(View):
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Slice(View):
    """Element `i` of an axis is `start + i * step`. A negative step flips, and a step of 0 repeats."""

    starts: tuple[int, ...]
    steps: tuple[int, ...]


@dataclass(frozen=True)
class Concat(Op):
    axis: int


@dataclass(frozen=True)
class Pad(Op):
    """A border of `value`, as wide as `widths` says before and after each axis."""

    widths: tuple[Pair, ...]
    value: float


@dataclass(frozen=True)
class Gather(Op):
    """Operands x and index (n, m): the m positions along `axis` of x, each clamped to the axis."""

    axis: int


@dataclass(frozen=True)
class Heavy(Op):
    """The base of the primitives that can take element-wise work on their result as an epilogue."""


@dataclass(frozen=True)
class Conv(Heavy):
    """Operands x (n, c, h, w) and weights (out, c / groups, kh, kw), and maybe a gate (n, c, 1, 1) that scales x.

    `before` is the zero padding above and to the left; the result's size implies the rest.
    """

    stride: Pair
    dilation: Pair
    before: Pair
    groups: int


POINTWISE = Conv((1, 1), (1, 1), (0, 0), 1)
"""With 1x1 weights and a result as large as x, this multiplies each pixel by a matrix."""


@dataclass(frozen=True)
class MatMul(Heavy):
    """Operands (..., m, k) and either (k, n) or (..., k, n), whose leading axes of length 1 are broadcast."""


@dataclass(frozen=True)
class Pool(Heavy):
    """The MAX, MEAN or SUM_OF_SQUARES of windows of (n, c, h, w). Padding, as in `Conv`, counts as zeros in a mean."""

    reducer: Reducer
    kernel: Pair
    stride: Pair
    before: Pair


@dataclass(frozen=True)
class Resample(Heavy):
    """Operands x (n, c, h, w) and two tables, (oh, taps, 2) and (ow, taps, 2), of positions and their weights.

    A result is the weighted SUM, or the MAX, over all pairs of its row's and its column's taps.
    """

    reducer: Reducer


@dataclass(frozen=True)
class Sample(Heavy):
    """The (n, c, h, w) levels, from 0 to 255, of an external input that is fed a `raster.Shot` for each sample.

    On the CPU a picture is fitted before the run, by Pillow, which is faster than NumPy would be here.
    """

    runs_on_host = False


@dataclass(frozen=True)
class Reduce(Heavy):
    """Reduces the axes whose length in the result is 1."""

    reducer: Reducer


@dataclass(frozen=True)
class Normalize(Heavy):
    """(x - mean) / sqrt(variance + eps) over `axes`; without `centre`, the mean is taken to be 0."""

    axes: tuple[int, ...]
    eps: float
    centre: bool


@dataclass(frozen=True)
class Softmax(Heavy):
    axis: int


@dataclass(frozen=True)
class Scan(Op):
    """The running sum along `axis`."""

    axis: int


@dataclass(frozen=True)
class Compact(Op):
    """Of a table (n, rows, k), the rows whose margins (n, rows, 1) are not negative. A margin of NaN keeps its row.

    The result is (n, 1 + rows, 1 + k), and can only be an output. Its first value is the count. The kept rows follow in
    order, each after its number. The rest is undefined, and a back end may cut it off. `compaction.py` reads it.
    """


@dataclass(frozen=True)
class Rotate(Op):
    """Turns the pairs of x (n, heads, l, d) by angles. Their cosines and sines are (n, l, 1 or 2, d / 2).

    A pair is two neighbours if `interleaved`, and else one value from each half. Each may have its own angle.
    """

    interleaved: bool


@dataclass(frozen=True)
class Attention(Op):
    """softmax(q k' * scale + mask) v, of q (n, heads, l, d), k (n, kv, s, d) and v (n, kv, s, e).

    Neighbouring heads share one of the kv heads. The mask is optional and broadcasts to (n, heads, l, s).
    """

    scale: float


@dataclass(frozen=True)
class Fused(Op):
    """`main` on the first `arity` operands, then `epilogue`, whose operand 0 is that result and the rest follow."""

    main: Op
    arity: int
    epilogue: Expr
