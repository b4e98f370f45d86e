"""Arithmetic on constant booleans and 32-bit integers. Floats are left to the driver, which rounds in its own way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

from ncnnpy.vk.cutting import grammar as op
from ncnnpy.vk.cutting.module import Instruction

MASK = 0xFFFFFFFF


def _signed(function: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda a, b: function(a - (a >> 31 << 32), b - (b >> 31 << 32))


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS: dict[int, Callable[..., int]] = {
    124: operator.pos,  # OpBitcast
    126: operator.neg,
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    135: _signed(_truncated),
    137: operator.mod,
    139: _signed(operator.mod),
    164: operator.eq,
    165: operator.ne,
    op.LOGICAL_OR: operator.or_,
    op.LOGICAL_AND: operator.and_,
    168: operator.not_,
    op.SELECT: lambda condition, then, otherwise: then if condition else otherwise,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    173: _signed(operator.gt),
    174: operator.ge,
    175: _signed(operator.ge),
    176: operator.lt,
    177: _signed(operator.lt),
    178: operator.le,
    179: _signed(operator.le),
    194: lambda a, b: a >> (b & 31),
    195: _signed(lambda a, b: a >> (b & 31)),
    196: lambda a, b: a << (b & 31),
    197: operator.or_,
    198: operator.xor,
    199: operator.and_,
    200: operator.invert,
}
"""By opcode. Values are kept as unsigned words."""


def compute(opcode: int, values: list[int]) -> int:
    try:
        return OPERATIONS[opcode](*values) & MASK
    except ZeroDivisionError:
        return 0  # SPIR-V leaves it undefined.


class Constants:
    """The constants whose values are known, and new ones for the results of arithmetic on them."""

    def __init__(self, new_ids: Iterator[int], declarations: list[Instruction]) -> None:
        self.values: dict[int, int] = {}
        self._types: dict[int, bool] = {}
        """The types that are folded, and whether each is the boolean."""
        self._ids: dict[tuple[int, int], int] = {}
        self._new_ids, self._declarations = new_ids, declarations

    def notice(self, x: Instruction) -> None:
        """Take note of a declaration."""
        if x.opcode == op.TYPE_BOOL or (x.opcode == op.TYPE_INT and x.operands[0] == 32):
            self._types[x.result] = x.opcode == op.TYPE_BOOL
        elif x.type in self._types and x.opcode in (op.TRUE, op.FALSE, op.CONSTANT):
            self.values[x.result] = value = x.operands[0] if x.operands else int(x.opcode == op.TRUE)
            self._ids.setdefault((x.type, value), x.result)

    @property
    def any_integer(self) -> int:
        return next(name for (kind, _), name in self._ids.items() if not self._types[kind])

    def declaration(self, kind: int, result: int, value: int) -> Instruction:
        if self._types.get(kind):
            return Instruction(op.TRUE if value else op.FALSE, kind, result, (), ())
        return Instruction(op.CONSTANT, kind, result, (value,), ())

    def fold(self, opcode: int, kind: int, operands: list[int]) -> int | None:
        """An id that already has the instruction's value, if that can be told."""
        known = [self.values[x] for x in operands if x in self.values]
        if len(known) == len(operands) and kind in self._types:
            return self.id_of(kind, compute(opcode, known))
        if opcode == op.SELECT and operands[0] in self.values:
            return operands[1 if known[0] else 2]
        if known and opcode in (op.LOGICAL_AND, op.LOGICAL_OR):
            constant, other = operands if operands[0] in self.values else operands[::-1]
            return other if known[0] == (opcode == op.LOGICAL_AND) else constant
        return None

    def id_of(self, kind: int, value: int) -> int:
        if kind not in self._types:
            raise op.UnknownCodeError("a constant that is no boolean or 32-bit integer")
        if (kind, value) not in self._ids:
            self._declarations.append(x := self.declaration(kind, next(self._new_ids), value))
            self.notice(x)
        return self._ids[kind, value]
