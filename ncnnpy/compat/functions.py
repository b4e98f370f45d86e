"""Borders, resizing and flattening. Each function returns a new Mat, or fills `dst` if that is its second argument."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from ncnnpy.compat.builtin import Builtin
from ncnnpy.compat.mat import Mat, held_by, hold, unwrap, wrap
from ncnnpy.compat.pending import Pending
from ncnnpy.compat.settings import to_param_dict
from ncnnpy.compat.status import note
from ncnnpy.errors import InputError
from ncnnpy.layers.builtin.interp import BICUBIC, BILINEAR, NEAREST, Interp

_PAD_MODES: dict[int, Any] = {1: "edge", 2: "reflect"}


class BorderType(IntEnum):
    BORDER_CONSTANT = 0
    BORDER_REPLICATE = 1


def _with_dst(function: Callable[..., Mat]) -> Callable[..., Any]:
    @wraps(function)
    def either(src: Mat, *given: Any, dst: Mat | None = None, **named: Any) -> Mat | None:
        if given and isinstance(given[0], Mat):
            dst, given = given[0], given[1:]
        try:
            result = function(src, *given, **named)
        except InputError as error:
            note(f"{function.__name__}: {error}")
            result = Mat()
        if dst is None:
            return result
        hold(dst, held_by(result))
        return None

    return either


def _margins(src: Mat, top: int, bottom: int, left: int, right: int) -> list[tuple[int, int]]:
    """Before and after each axis of the Mat's array. A vector has no top and bottom."""
    if src.empty() or min(top, bottom, left, right) < 0:
        raise InputError("the Mat is empty, or a margin is negative")
    return [(0, 0), *[(0, 0), (0, 0), (top, bottom), (left, right)][-src.dims :]]


@_with_dst
def copy_make_border(
    src: Mat,
    top: int,
    bottom: int,
    left: int,
    right: int,
    type: int,  # noqa: A002
    v: float,
    opt: object = None,
) -> Mat:
    margins = _margins(src, top, bottom, left, right)
    if isinstance(held := held_by(src), Pending) and type in list(BorderType):
        fill = v if type == BorderType.BORDER_CONSTANT else None
        if bordered := held.bordered((top, bottom, left, right), fill):
            return wrap(bordered)
    if type == BorderType.BORDER_CONSTANT:
        return wrap(np.pad(unwrap(src), margins, constant_values=v))
    if type not in _PAD_MODES:
        raise InputError(f"{type} is not a border type")
    return wrap(np.pad(unwrap(src), margins, _PAD_MODES[type]))


@_with_dst
def copy_cut_border(src: Mat, top: int, bottom: int, left: int, right: int, opt: object = None) -> Mat:
    margins, array = _margins(src, top, bottom, left, right), unwrap(src)
    if left + right > src.w or top + bottom > src.h:
        raise InputError(f"the margins are wider than the Mat of {src.w}x{src.h}")
    kept = (slice(before, length - after) for (before, after), length in zip(margins, array.shape, strict=True))
    return wrap(array[tuple(kept)].copy())


@_with_dst
def flatten(src: Mat, opt: object = None) -> Mat:
    return src.reshape(unwrap(src)[0].size)


@_with_dst
def resize_nearest(src: Mat, w: int, h: int, opt: object = None) -> Mat:
    return _resize(src, NEAREST, w, h)


@_with_dst
def resize_bilinear(src: Mat, w: int, h: int, opt: object = None) -> Mat:
    return _resize(src, BILINEAR, w, h)


@_with_dst
def resize_bicubic(src: Mat, w: int, h: int, opt: object = None) -> Mat:
    return _resize(src, BICUBIC, w, h)


def _resize(src: Mat, method: int, w: int, h: int) -> Mat:
    if min(w, h) < 1:
        raise InputError(f"a Mat cannot be resized to {w}x{h}")
    _interp(method, w, h).forward(src, result := Mat())
    return result


@lru_cache(maxsize=8)
def _interp(method: int, w: int, h: int) -> Builtin:
    layer = Builtin("Interp")
    layer.load_param(
        to_param_dict({Interp.resize_type.key: method, Interp.output_width.key: w, Interp.output_height.key: h})
    )
    return layer
