"""SPIR-V as functions, blocks and instructions."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ncnnpy.vk.cutting import grammar as op

_HEADER_WORDS = 5


class Instruction(NamedTuple):
    opcode: int
    type: int
    result: int
    """This and `type` are 0 if it has none."""
    operands: Sequence[int]
    ids: Sequence[int]
    """The positions of the operands that are ids."""

    @staticmethod
    def of(opcode: int, *operands: int, kind: int = 0, result: int = 0) -> Instruction:
        ids = op.syntax(opcode, len(operands) + bool(kind) + bool(result)).ids
        return Instruction(opcode, kind, result, operands, ids)

    @property
    def uses(self) -> list[int]:
        return [self.operands[i] for i in self.ids]


@dataclass
class BasicBlock:
    label: int
    phis: list[Instruction] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)
    merge: Instruction | None = None
    """It declares the selection or the loop that the block starts."""
    end: Instruction = field(init=False)

    @property
    def successors(self) -> list[int]:
        if self.end.opcode == op.BRANCH:
            return self.end.uses
        return self.end.uses[1:] if self.end.opcode in (op.BRANCH_IF, op.SWITCH) else []


@dataclass
class Function:
    declaration: Instruction
    parameters: list[Instruction] = field(default_factory=list)
    blocks: list[BasicBlock] = field(default_factory=list)

    @property
    def code(self) -> list[Instruction]:
        return [x for block in self.blocks for x in (*block.phis, *block.body, block.end)]

    @cached_property
    def positions(self) -> dict[int, int]:
        """Of each block, by its label."""
        return {block.label: i for i, block in enumerate(self.blocks)}

    @cached_property
    def predecessors(self) -> Counter[int]:
        """How many branches lead to each label."""
        return Counter(label for block in self.blocks for label in block.successors)

    @cached_property
    def variables(self) -> set[int]:
        return {x.result for x in self.blocks[0].body if x.opcode == op.VARIABLE}

    @cached_property
    def only_read(self) -> list[bool]:
        """For each parameter, whether it is only loaded. GLSL passes most arguments as pointers to copies."""
        used = {used for x in self.code if x.opcode != op.LOAD for used in x.uses}
        return [parameter.result not in used for parameter in self.parameters]


class Module:
    def __init__(self, spirv: bytes) -> None:
        words = array("I", spirv).tolist()
        self.magic, self.version, _, self.bound, _ = words[:_HEADER_WORDS]
        self.preamble: list[Instruction] = []
        """The capabilities, the entry point and their like."""
        self.decorations: dict[int, list[Instruction]] = {}
        self.declarations: list[Instruction] = []
        """The types, constants and global variables, each after those that it uses."""
        self.functions: dict[int, Function] = {}
        instructions = _decode(words)
        for x in instructions:
            if x.opcode == op.FUNCTION:
                self.functions[x.result] = _function(x, instructions)
            elif x.opcode in (op.DECORATE, op.MEMBER_DECORATE):
                self.decorations.setdefault(x.operands[0], []).append(x)
            elif x.result and x.opcode != op.EXT_INST_IMPORT:
                self.declarations.append(x)
            else:
                self.preamble.append(x)
        self.settings = {x.result: x for x in self.declarations if x.opcode in op.SPEC_SCALARS}
        """The specialisation constants, and the numbers that are computed from them."""
        self._settings_read: dict[int, set[int]] = {}

    def decoration(self, target: int, kind: int) -> int | None:
        found = self.decorations.get(target, ())
        return next((x.operands[2] for x in found if x.opcode == op.DECORATE and x.operands[1] == kind), None)

    def settings_read(self, function: Function) -> set[int]:
        """By the function, or by any that it calls."""
        name = function.declaration.result
        if name not in self._settings_read:
            used = {used for x in function.code for used in x.uses}
            further = (self.settings_read(self.functions[callee]) for callee in used & self.functions.keys())
            self._settings_read[name] = (used & self.settings.keys()).union(*further)
        return self._settings_read[name]


def _decode(words: list[int]) -> Iterator[Instruction]:
    start = _HEADER_WORDS
    while start < len(words):
        length, opcode = divmod(words[start], 1 << 16)
        has_type, has_result, ids = op.syntax(opcode, length - 1)
        first = start + 1 + has_type + has_result
        kind, result = words[start + 1] if has_type else 0, words[first - 1] if has_result else 0
        start += length
        yield Instruction(opcode, kind, result, words[first:start], ids)


def _function(declaration: Instruction, instructions: Iterator[Instruction]) -> Function:
    function = Function(declaration)
    while (x := next(instructions)).opcode != op.FUNCTION_END:
        if x.opcode == op.PARAMETER:
            function.parameters.append(x)
        elif x.opcode == op.LABEL:
            function.blocks.append(block := BasicBlock(x.result))
        elif x.opcode == op.PHI:
            block.phis.append(x)
        elif x.opcode in (op.LOOP_MERGE, op.SELECTION_MERGE):
            block.merge = x
        elif op.BRANCH <= x.opcode <= op.UNREACHABLE:
            block.end = x
        else:
            block.body.append(x)
    return function
