"""Integer remainders that mean the same on every driver.

Vulkan leaves `a % b` undefined if either is negative. Mesa follows SPIR-V's definition all the same, but NVIDIA takes
both as unsigned, so -3 % 3 is 1 there. Division is defined for every sign, so remainders are rewritten with it.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from ncnnpy.vk.reflection import instructions

_TYPE_INT, _TYPE_VECTOR, _CONSTANT, _CONSTANT_COMPOSITE, _FUNCTION = 21, 23, 43, 44, 54
_NEGATE, _ADD, _SUB, _MUL, _DIV, _REM, _MOD = 126, 128, 130, 132, 135, 138, 139
_SHIFT_RIGHT, _OR, _XOR, _AND = 195, 197, 198, 199

Instruction = tuple[int, ...]
"""An opcode and its operands."""


@lru_cache(maxsize=256)
def with_defined_remainders(spirv: bytes) -> bytes:
    """The module without OpSMod, whose result has the divisor's sign, and OpSRem, whose result has the dividend's."""
    magic, version, generator, bound, schema = struct.unpack_from("<5I", spirv)
    module = [(opcode, *operands) for opcode, operands in instructions(spirv)]
    ids = count(bound)
    types = {x[1]: x for x in module if x[0] in (_TYPE_INT, _TYPE_VECTOR)}
    constants: list[Instruction] = []
    rewritten: list[Instruction] = []
    for instruction in module:
        if instruction[0] == _REM:
            rewritten += _truncated(ids, *instruction[1:])
        elif instruction[0] == _MOD:
            constants += _sign_place(ids, instruction[1], types)
            rewritten += _floored(ids, constants[-1][2], *instruction[1:])
        else:
            rewritten.append(instruction)
    code = next(i for i, x in enumerate(rewritten) if x[0] == _FUNCTION)
    rewritten[code:code] = constants
    result = [magic, version, generator, next(ids), schema]
    result += [word for x in rewritten for word in (len(x) << 16 | x[0], *x[1:])]
    return struct.pack(f"<{len(result)}I", *result)


def _truncated(ids: Iterator[int], kind: int, result: int, a: int, b: int) -> list[Instruction]:
    """a - a / b * b"""
    quotient, whole = next(ids), next(ids)
    return [(_DIV, kind, quotient, a, b), (_MUL, kind, whole, quotient, b), (_SUB, kind, result, a, whole)]


def _floored(ids: Iterator[int], sign_place: int, kind: int, result: int, a: int, b: int) -> list[Instruction]:
    """The truncated remainder, plus b if it is not 0 and its sign is not that of b. Sign bits hold both facts."""
    rest, negated, nonzero, unlike, both, mask, step = (next(ids) for _ in range(7))
    return [
        *_truncated(ids, kind, rest, a, b),
        (_NEGATE, kind, negated, rest),
        (_OR, kind, nonzero, rest, negated),
        (_XOR, kind, unlike, rest, b),
        (_AND, kind, both, nonzero, unlike),
        (_SHIFT_RIGHT, kind, mask, both, sign_place),
        (_AND, kind, step, mask, b),
        (_ADD, kind, result, rest, step),
    ]


def _sign_place(ids: Iterator[int], kind: int, types: dict[int, Instruction]) -> list[Instruction]:
    """Constants, the last of which has the number of the sign bit in each component of the type `kind`."""
    if types[kind][0] == _TYPE_VECTOR:
        _, _, component, length = types[kind]
        (scalar,) = _sign_place(ids, component, types)
        return [scalar, (_CONSTANT_COMPOSITE, kind, next(ids), *[scalar[2]] * length)]
    bits = types[kind][2]
    return [(_CONSTANT, kind, next(ids), bits - 1, *[0] * (bits > 32))]
