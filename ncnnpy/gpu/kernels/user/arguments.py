"""A layer's numbers as the bits that its shader declares: blocks, specialisation constants and the local size."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ncnnpy.errors import ModelError, nearest
from ncnnpy.gpu.ir.layout import round_up
from ncnnpy.graph.kernel import Triple, UserKernel, Values
from ncnnpy.vk.reflection import Block, Interface, ScalarType

_USUAL_GROUP = 128
"""Threads in a workgroup, where neither the shader nor the layer chooses. Every device allows this many."""
_MOST_IN_Z = 64


def pack(values: Values, block: Block, what: str) -> bytes:
    """The bytes of a block, in whole words. A mapping may have names that the block lacks."""
    if isinstance(values, (bytes, bytearray, memoryview)):
        data = bytearray(values)
        if len(data) < (least := 1 if block.open_ended else block.size):
            raise ModelError(f"{what} needs at least {least} bytes, not {len(data)}")
    else:
        if block.open_ended:
            raise ModelError(f"{what} ends in an array without a length, so it takes a blob or bytes")
        data = bytearray(block.size)
        for (name, scalars), value in zip(block.members, _in_order(values, block, what), strict=True):
            _put(data, scalars, value, f"{name!r} of {what}")
    return bytes(data.ljust(round_up(len(data), 4), b"\0"))


def _in_order(values: Mapping[str, Any] | Sequence[Any], block: Block, what: str) -> Sequence[Any]:
    names = [name for name, _ in block.members]
    if not isinstance(values, Mapping):
        if len(values) != len(names):
            raise ModelError(f"{what} has {len(names)} members ({', '.join(names)}), not {len(values)}")
        return values
    if not all(names):
        raise ModelError(f"the SPIR-V has no names for the members of {what}, so give their values in order")
    if missing := [name for name in names if name not in values]:
        raise ModelError(f"{what} lacks a value for {', '.join(map(repr, missing))}")
    return [values[name] for name in names]


def _put(data: bytearray, scalars: Sequence[ScalarType], value: Any, what: str) -> None:
    try:
        numbers = np.ravel(value).tolist()
        if len(numbers) != len(scalars):
            raise ModelError(f"{what} takes {len(scalars)} numbers, not {len(numbers)}")
        for (offset, code), number in zip(scalars, numbers, strict=True):
            struct.pack_into(f"<{code}", data, offset, number)
    except (struct.error, OverflowError, ValueError) as error:
        raise ModelError(f"{what} is {np.dtype(scalars[0].code).name}, which cannot hold {value!r}") from error


def specialise(op: UserKernel, interface: Interface) -> tuple[dict[int, int], Triple]:
    """The bits of every specialisation constant by id, and the local size that results."""
    ids = {constant.name: number for number, constant in interface.constants.items() if constant.name}
    given: dict[int, Any] = {}
    for key, value in op.constants.items():
        if key not in ids and key not in interface.constants:
            known = nearest(str(key), ids) or ", ".join(map(str, interface.constants)) or "none"
            raise ModelError(f"it has no specialisation constant {key!r}; it has {known}")
        given[ids.get(key, key)] = value
    local_size = _local_size(op, interface, given)
    given |= {
        x.constant_id: n for x, n in zip(interface.local_size, local_size, strict=True) if x.constant_id is not None
    }
    words = {}
    for number, constant in interface.constants.items():
        word = bytearray(struct.pack("<I", constant.default))
        if number in given:
            _put(word, [ScalarType(0, constant.code)], given[number], f"the constant {constant.name or number!r}")
        (words[number],) = struct.unpack("<i", word)
    return words, local_size


def _local_size(op: UserKernel, interface: Interface, constants: Mapping[int, Any]) -> Triple:
    """What the shader fixes, or else what the layer asks for, or else the shader's default if that is above 1.

    Axes that are still open grow in turn, by powers of two, for as long as there are threads to fill them.
    """
    sizes, open_axes = [], []
    for axis, (default, number) in enumerate(interface.local_size):
        asked = op.local_size[axis] if op.local_size else None if number is None else constants.get(number)
        if number is None and asked not in (None, default):
            raise ModelError(f"it fixes local_size_{'xyz'[axis]} at {default}, so that cannot be {asked}")
        if asked is not None and not (isinstance(asked, int) and asked > 0):
            raise ModelError(f"local_size_{'xyz'[axis]} must be a positive int, not {asked!r}")
        sizes.append(asked or default)
        if number is not None and asked is None and default == 1:
            open_axes.append(axis)
    most = (*op.threads[:2], min(op.threads[2], _MOST_IN_Z))
    while 2 * math.prod(sizes) <= _USUAL_GROUP and (short := [i for i in open_axes if sizes[i] < most[i]]):
        sizes[min(short, key=sizes.__getitem__)] *= 2
    return sizes[0], sizes[1], sizes[2]
