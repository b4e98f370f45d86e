"""A whole shader, cut down: its constants frozen, the functions that are left, and the declarations that they use.

Most functions depend on few of the constants, so they come out the same in many pipelines. Each is cut only once.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from ncnnpy.vk.cutting import grammar as op
from ncnnpy.vk.cutting.folding import MASK, OPERATIONS, Constants, compute
from ncnnpy.vk.cutting.function import Arguments, Callee, FunctionCutter
from ncnnpy.vk.cutting.module import Function, Instruction, Module
from ncnnpy.vk.cutting.words import Words

_cutting = threading.Lock()


def cut_down(spirv: bytes, constants: Sequence[int], unrolls: bool = False) -> bytes:
    """`spirv` for these specialisation constants, whose ids are their positions. It raises `UnknownCodeError`.

    With `unrolls`, the loops that ask for it are unrolled too, so that they index arrays with constants.
    """
    with _cutting:
        return _cutter(spirv, unrolls).spirv(constants)


@cache
def _cutter(spirv: bytes, unrolls: bool) -> _ShaderCutter:
    return _ShaderCutter(Module(spirv), unrolls)


class _Definition(NamedTuple):
    """A function that has been cut."""

    code: Words
    decorations: list[Instruction]
    callees: list[int]


class _ShaderCutter:
    def __init__(self, module: Module, unrolls: bool) -> None:
        self.module, self.unrolls = module, unrolls
        self.new_ids: Iterator[int] = count(module.bound)
        self._added: list[Instruction] = []
        """The declarations that cutting has made."""
        self.constants = Constants(self.new_ids, self._added)
        for x in module.declarations:
            self.constants.notice(x)
        self._composites = {x.result: x.operands for x in module.declarations if x.opcode in op.COMPOSITES}
        self._function_types = {
            tuple(x.operands): x.result for x in module.declarations if x.opcode == op.TYPE_FUNCTION
        }
        self._decorations = {x: notes for x, notes in module.decorations.items() if x not in module.settings}
        self._callees: dict[tuple[int, Arguments, tuple[int, ...]], Callee] = {}
        self._definitions: dict[int, _Definition] = {}
        self._frozen: dict[int, int] = {}
        """For each specialisation constant, an ordinary one with the value that it has in the present pipeline."""

    def spirv(self, given: Sequence[int]) -> bytes:
        for x in self.module.settings.values():
            self._frozen[x.result] = self.constants.id_of(x.type, self._value(x, given))
        [entry] = [x for x in self.module.preamble if x.opcode == op.ENTRY_POINT]
        main = self.module.functions[entry.operands[1]]
        self._define(main.declaration.result, main, [], FunctionCutter(main, (), self).body())
        functions = [self._definitions[name] for name in dict.fromkeys(self._reached(main.declaration.result))]
        code = Words.joined(x.code for x in functions)
        used = code.ids | {x for x in self._composites if self.module.decoration(x, op.BUILT_IN) is not None}
        declarations = self._declarations(used)
        decorations = [note for x in declarations for note in self._decorations.get(x.result, ())]
        decorations += [note for x in functions for note in x.decorations]
        preamble = [_with_interface(x, used) if x is entry else x for x in self.module.preamble]
        return Words.joined([Words.of([*preamble, *decorations, *declarations]), code]).to_bytes(self.module)

    def callee(self, function: Function, arguments: Arguments) -> Callee:
        """A copy of the function for these arguments, and for the present values of the constants that it reads."""
        key = function.declaration.result, arguments, tuple(self.frozen_in(function).values())
        if key not in self._callees:
            cutter = FunctionCutter(function, arguments, self)
            _, first, *_ = body = cutter.body()
            if first.opcode in (op.RETURN, op.RETURN_VALUE) and all(x in self.constants.values for x in first.operands):
                self._callees[key] = Callee(0, *first.operands)
            else:
                self._define(name := next(self.new_ids), function, cutter.parameters, body)
                self._callees[key] = Callee(name)
        return self._callees[key]

    def frozen_in(self, function: Function) -> dict[int, int]:
        return {x: self._frozen[x] for x in self.module.settings_read(function)}

    def copy_decorations(self, old: int, new: int) -> None:
        self._decorations[new] = [x._replace(operands=(new, *x.operands[1:])) for x in self._decorations[old]]

    def _define(self, name: int, old: Function, parameters: list[Instruction], body: list[Instruction]) -> None:
        returns, control = old.declaration.type, old.declaration.operands[0]
        types = (returns, *(parameter.type for parameter in parameters))
        if types not in self._function_types:
            self._function_types[types] = next(self.new_ids)
            self._added.append(Instruction.of(op.TYPE_FUNCTION, *types, result=self._function_types[types]))
        declaration = Instruction.of(op.FUNCTION, control, self._function_types[types], kind=returns, result=name)
        code = [declaration, *parameters, *body, Instruction.of(op.FUNCTION_END)]
        decorations = [note for x in code for note in self._decorations.get(x.result, ())]
        callees = [x.operands[0] for x in body if x.opcode == op.CALL]
        self._definitions[name] = _Definition(Words.of(code), decorations, callees)

    def _reached(self, name: int) -> Iterable[int]:
        """A function, after all that it calls."""
        return [*(x for callee in dict.fromkeys(self._definitions[name].callees) for x in self._reached(callee)), name]

    def _declarations(self, used: set[int]) -> list[Instruction]:
        """Those in `used`, and those that they use in turn, which are added to it."""
        added = sorted((x for x in self._added if x.result in used), key=lambda x: (x.opcode, x.type, x.operands))
        kept = []
        for x in reversed([*self.module.declarations, *added]):
            if x.result in used:
                if x.result in self._frozen:
                    x = self.constants.declaration(x.type, x.result, self._known(x.result))
                kept.append(x._replace(opcode=op.COMPOSITE) if x.opcode == op.SPEC_COMPOSITE else x)
                used.update(x.uses, [x.type])
        return kept[::-1]

    def _value(self, x: Instruction, given: Sequence[int]) -> int:
        """Of a specialisation constant."""
        if x.opcode == op.SPEC_OP:
            return self._computed(x)
        number = self.module.decoration(x.result, op.SPEC_ID)
        usual = x.operands[0] if x.operands else int(x.opcode == op.SPEC_TRUE)
        return given[number] & MASK if number is not None and number < len(given) else usual

    def _computed(self, x: Instruction) -> int:
        opcode, *operands = x.operands
        try:
            if opcode == op.EXTRACT and len(operands) == 2:
                return self._known(self._composites[operands[0]][operands[1]])
            if opcode in OPERATIONS:
                return compute(opcode, [self._known(operand) for operand in operands])
        except KeyError:
            pass
        raise op.UnknownCodeError(f"a specialisation constant that is computed with opcode {opcode}")

    def _known(self, constant: int) -> int:
        return self.constants.values[self._frozen.get(constant, constant)]


def _with_interface(entry: Instruction, used: set[int]) -> Instruction:
    """An entry point ends with its name, whose last word has a zero byte on top, and the variables that it uses."""
    end = next(i for i in range(2, len(entry.operands)) if entry.operands[i] >> 24 == 0) + 1
    return entry._replace(operands=[*entry.operands[:end], *(x for x in entry.operands[end:] if x in used)])
