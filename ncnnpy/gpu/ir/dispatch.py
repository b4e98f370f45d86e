"""One launch of a shader, as plain data."""

from __future__ import annotations

import math
from typing import NamedTuple

from ncnnpy.gpu.ir.layout import Layout
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.ir.user_call import UserCall
from ncnnpy.graph.expr import Expr
from ncnnpy.graph.node import Shape

AXES = 8
"""Shaders see every tensor with this many axes."""


class Late(NamedTuple):
    """A setting that is passed at run time, because it changes with the input's size."""

    value: int | float


class Dispatch(NamedTuple):
    shader: str
    threads: int
    groups: tuple[int, int, int]
    extent: Shape
    """The axes that the work is spread over. Here and in the layouts, leading axes of length 1 may be left out."""
    result: Layout
    operands: tuple[Layout | None, ...]
    """Bindings 1 and 2."""
    extras: tuple[Layout, ...] = ()
    """The epilogue's tensors, at bindings 3 to 6."""
    epilogue: Expr = 0
    settings: tuple[int | Late, ...] = ()
    """The shader's SETTINGs, in order."""
    items: Shape = ()
    """The work items along each axis of the extent, if the shader divides its index by them. A 0 leaves one out."""
    gate: Layout | None = None
    """A convolution's gate, at binding 6."""
    problem: Problem | None = None
    """The size that its tile was chosen for."""
    tile: Tile | None = None
    one_by_one: bool = False
    """Whether a thread takes single values rather than runs of four."""
    uses_matrices: bool = False
    """Whether the shader runs on matrix units, and so needs whole subgroups."""
    packed: bool = False
    """Whether the shader multiplies in fp16 without them."""
    family: str = ""
    """Its kernel's name, where that is not the shader's."""
    layers: tuple[str, ...] = ()
    flops: int = 0
    note: str = ""
    """Its tile or mode, for people."""
    user: UserCall | None = None
    """Set if the shader is a user's. Then `operands` is all that it reads, and `result` the first that it writes."""

    @property
    def kernel(self) -> str:
        """The name under which it is tested, and switched off."""
        return self.family or self.shader

    @property
    def writes(self) -> list[Layout]:
        return [x.layout for x in self.user.bound if x.written] if self.user else [self.result]

    @property
    def reads(self) -> list[Layout]:
        return [x for x in (*self.operands, *self.extras, self.gate) if x]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def reciprocal(divisor: int) -> int:
    """For `peel` in shaders/params.glsl, as a signed word. With it the quotient of any index under 2**31 is exact."""
    return ceil_div(1 << 31 + (divisor - 1).bit_length(), divisor) - (1 << 32)


def linear_groups(items: int, threads: int) -> tuple[int, int, int]:
    return ceil_div(items, threads), 1, 1


def items_along(extent: Shape, width: int) -> Shape:
    """How many threads cover each axis of `extent`, if each takes `width` values along the last."""
    return *extent[:-1], ceil_div(extent[-1], width)


def work_items(extent: Shape, width: int) -> int:
    return math.prod(items_along(extent, width))
