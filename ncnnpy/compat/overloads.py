"""ncnn's functions are overloaded by their number of arguments. These helpers tell which form a call has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import index
from typing import Any

from ncnnpy.compat.allocators import Allocator

_AXES = ("w", "h", "d", "c")


def shape_of(sizes: Sequence[Any], named: Mapping[str, Any]) -> tuple[int, ...]:
    """NumPy's shape for ncnn's sizes, which start with the width: `w, h, c`, `(w, h, c)` or `w=, h=, c=`."""
    if unknown := named.keys() - {*_AXES, "shape", "allocator"}:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    lengths = [*sizes, *(named[key] for key in ("shape", *_AXES) if key in named)]
    if len(lengths) == 1 and isinstance(lengths[0], tuple):
        lengths = list(lengths[0])
    if not 1 <= len(lengths) <= len(_AXES):
        raise RuntimeError(f"shape must be 1, 2, 3 or 4 dims, not {len(lengths)}")
    return tuple(map(index, reversed(lengths)))


def after_stride(names: Sequence[str], given: Sequence[Any], named: Mapping[str, Any]) -> tuple[int | None, list[int]]:
    """The stride, if any, and the numbers called `names`, from the arguments `[stride,] *names [,allocator]`."""
    numbers = [x for x in given if x is not None and not isinstance(x, Allocator)]
    numbers += [named[key] for key in ("stride", *names) if key in named]
    if named.keys() - {"stride", "allocator", *names} or len(numbers) - len(names) not in (0, 1):
        raise TypeError(f"the arguments after w and h must be: {', '.join(['[stride]', *names, '[allocator]'])}")
    numbers = list(map(index, numbers))
    return numbers.pop(0) if len(numbers) > len(names) else None, numbers
