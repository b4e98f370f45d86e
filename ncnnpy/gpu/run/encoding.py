"""A dispatch as the numbers that shaders/params.glsl, relay.glsl, operands.glsl and epilogue.glsl read."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import lru_cache

from ncnnpy.gpu.compile.relay import Leg
from ncnnpy.gpu.ir.dispatch import AXES, Dispatch, Late, reciprocal
from ncnnpy.gpu.ir.layout import Element, Layout, Place, Storage
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph.expr import Call, Expr, Scalar, calls, scalars
from ncnnpy.graph.passes.fusion import MAX_CALLS, MAX_OPERANDS, MAX_SCALARS

TENSORS = 7
LEG_BYTES = 12
"""On a device that relays, the words start with those of the leg. With zeros there, a dispatch needs barriers again."""

_ZERO, _ONE = -1, -2  # a baked value v is written as -1 - v
_VECTORS, _RAGGED, _SPARE, _SPARE_VECTOR, _GATE, _FRESH = 4, 8, 16, 32, 64, 128
_ABSENT = (0, *[_ZERO] * (1 + AXES))
_FIRST_EXTENT, _FIRST_RECIPROCAL = 5, 111


def encode(
    dispatch: Dispatch, first_group: tuple[int, ...], starts: Mapping[Storage, int], target: Target, leg: Leg
) -> tuple[tuple[int, ...], list[int]]:
    """The specialisation constants, and the words that are passed at run time. `starts` is in bytes."""
    words: list[int] = []

    def late(value: int) -> int:
        words.append(value)
        return len(words) - 1

    def unless_trivial(values: tuple[int, ...], missing: int) -> list[int]:
        return [missing] * (AXES - len(values)) + [-1 - v if 0 <= v <= 1 else late(v) for v in values]

    relay = [_ZERO] * 3
    if target.relays:  # Any dispatch could hand over, so that this makes no further pipelines.
        awaited, *counters = map(late, (leg.awaited, leg.awaited_counter, leg.own_counter))
        relay = [awaited if leg.awaited else _ZERO, *counters]
    settings = [late(_word(x.value)) if isinstance(x, Late) else x for x in dispatch.settings]
    constants = [dispatch.threads, *[late(g) if g else _ZERO for g in first_group], _ZERO]
    constants += unless_trivial(dispatch.extent, _ONE)
    for binding, layout in enumerate(bound_tensors(dispatch)):
        if layout is None:
            constants += _ABSENT
        else:
            offset = starts[layout.storage] // layout.storage.element.size + layout.offset
            fresh = _FRESH * _is_fresh(layout, binding, target, leg)
            constants += [_format(layout, binding, dispatch) + fresh, late(offset)]
            constants += unless_trivial(layout.strides, _ZERO)
    numbers = [late(_word(number.value)) for number in scalars(dispatch.epilogue)]
    constants += numbers + [_ZERO] * (MAX_SCALARS - len(numbers))
    constants += _instructions(dispatch.epilogue)
    constants += target.fragments.constants if target.fragments and dispatch.uses_matrices else ()
    constants += [0] * (_FIRST_RECIPROCAL - len(constants))
    items = (1,) * (AXES - len(dispatch.items)) + dispatch.items
    for axis in range(AXES - 4, AXES):
        trivial = not dispatch.items or constants[_FIRST_EXTENT + axis] == _ONE or not items[axis]
        constants.append(_ZERO if trivial else _ONE if max(items[:axis]) == 1 else late(reciprocal(items[axis])))
    return (*constants, *relay, *settings), words


def bound_tensors(dispatch: Dispatch) -> list[Layout | None]:
    """The tensors in the order of their bindings."""
    tensors = [dispatch.result, *dispatch.operands, *[None] * (2 - len(dispatch.operands)), *dispatch.extras]
    return [*tensors, *[None] * (TENSORS - 1 - len(tensors)), dispatch.gate][:TENSORS]


def _word(value: int | float) -> int:
    if isinstance(value, int):
        return value
    try:
        return int(struct.unpack("i", struct.pack("f", value))[0])
    except OverflowError:
        return _word(value * float("inf"))


def _format(layout: Layout, binding: int, dispatch: Dispatch) -> int:
    storage = layout.storage
    vectors = not dispatch.one_by_one and storage.element is not Element.BYTE and layout.has_vectors(-1, 4)
    flags = _VECTORS * vectors + _RAGGED * (dispatch.one_by_one or layout.shape[-1] % 4 != 0)
    if binding == 0 and vectors and layout.ends_at_padding:
        flags += _SPARE + _SPARE_VECTOR * (storage.pitch - storage.width >= 4)
    return storage.element + flags + _GATE * (binding == TENSORS - 1 and dispatch.gate is not None)


def _is_fresh(layout: Layout, binding: int, target: Target, leg: Leg) -> bool:
    """Any result may be handed over in a relay. Any operand that dispatches write may have been, if this one waits."""
    if binding == 0:
        return target.relays
    return leg.awaited > 0 and layout.storage.place not in (Place.WEIGHTS, Place.UPLOAD)


@lru_cache(maxsize=1024)
def _instructions(expr: Expr) -> tuple[int, ...]:
    registers: dict[Call | Scalar, int] = {x: MAX_OPERANDS + i for i, x in enumerate(scalars(expr))}
    codes = []
    for i, call in enumerate(calls(expr)):
        args = [arg if isinstance(arg, int) else registers[arg] for arg in call.args]
        codes.append(call.fn + sum(register << 8 * place for place, register in enumerate(args, 1)))
        registers[call] = MAX_OPERANDS + MAX_SCALARS + i
    return (*codes, *[0] * (MAX_CALLS - len(codes)))
