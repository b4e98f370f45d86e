"""A matrix product's size and its tile, as plain data. Tiles are chosen in kernels/gemm/tile_choice/."""

from __future__ import annotations

from typing import NamedTuple


class Problem(NamedTuple):
    """All that the choice of a kernel and a tile knows of a product. Its depth is taps times channels."""

    products: int
    rows: int
    columns: int
    taps: int
    channels: int
    constant: bool = False
    """Whether the weights are constants, which a kernel can pack as it likes."""
    wide: bool = False
    """Whether an operand has to stay in fp32."""
    floats: bool = True
    """Whether both factors are ordinary floats. Sums of others, such as int8, have to be exact."""
    depthwise_taps: int = 0
    """Of a depthwise convolution that is worked out on the way in."""
    stride: int = 0
    """Of a window that is 3x3, has no dilation, and moves as far down as across. For any other it is 0."""
    height: int = 1
    width: int = 1
    """Of each picture in the result, if neighbouring pixels can share their loads."""
    stem: bool = False
    """Whether the left factor is an input as it was uploaded (kernels/gemm/stem.py)."""
    in_rows: bool = False
    """Whether weights that cannot be packed lie as an aligned row of fp16 for each column."""

    def __str__(self) -> str:
        return f"{'depthwise+' * bool(self.depthwise_taps)}{self.rows}x{self.columns}x{self.taps}*{self.channels}"


class Tile(NamedTuple):
    """A way to divide a product: each worker makes m by n units. The family says what a worker and a unit are."""

    family: str
    m: int
    n: int
    workers_m: int
    workers_n: int
    workers_k: int
    """How many workers share the same units, each with a part of the depth."""
    stages: int
    """How many steps along the depth a worker loads at a time, or 0 if it loads them as it goes."""

    @property
    def workers(self) -> int:
        return self.workers_m * self.workers_n * self.workers_k

    def __str__(self) -> str:
        return f"{self.m}x{self.n}/{self.workers_m}x{self.workers_n}x{self.workers_k}/{self.stages}"
