"""A whole shader, cut down: its constants frozen, the functions that are left, and the declarations that they use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

from ncnnpy.vk.cutting import grammar as op
from ncnnpy.vk.cutting.folding import MASK, OPERATIONS, Constants, compute
from ncnnpy.vk.cutting.function import Arguments, Callee, FunctionCutter
from ncnnpy.vk.cutting.module import Function, Instruction, Module

_parsed = cache(Module)


def cut_down(spirv: bytes, constants: Sequence[int], unrolls: bool = False) -> bytes:
    """`spirv` for these specialisation constants, whose ids are their positions. It raises `UnknownCodeError`.

    With `unrolls`, the loops that ask for it are unrolled too, so that they index arrays with constants.
    """
    return _ShaderCutter(_parsed(spirv), constants, unrolls).spirv()


class _ShaderCutter:
    def __init__(self, module: Module, given: Sequence[int], unrolls: bool) -> None:
        self.module, self.unrolls = module, unrolls
        self.new_ids: Iterator[int] = count(module.bound)
        self._declarations: list[Instruction] = []
        self.constants = Constants(self.new_ids, self._declarations)
        self._decorations = dict(module.decorations)
        self._composites: dict[int, Sequence[int]] = {}
        self._function_types: dict[tuple[int, ...], int] = {}
        self._callees: dict[tuple[int, Arguments], Callee] = {}
        self._code: list[Instruction] = []
        for x in module.declarations:
            if op.SPEC_TRUE <= x.opcode <= op.SPEC_OP:
                x = self._frozen(x, given)
            if x.opcode == op.COMPOSITE:
                self._composites[x.result] = x.operands
            elif x.opcode == op.TYPE_FUNCTION:
                self._function_types[tuple(x.operands)] = x.result
            self.constants.notice(x)
            self._declarations.append(x)

    def spirv(self) -> bytes:
        [entry] = [x for x in self.module.preamble if x.opcode == op.ENTRY_POINT]
        main = self.module.functions[entry.operands[1]]
        self._define(main.declaration.result, main, [], FunctionCutter(main, (), self).body())
        used = {x.operands[i] for x in self._code for i in x.ids} | {x.type for x in self._code}
        used |= {x for x in self._composites if self.module.decoration(x, op.BUILT_IN) is not None}  # the local size
        declarations = []
        for x in reversed(self._declarations):
            if x.result in used:
                used.update(x.uses, [x.type])
                declarations.append(x)
        defined = [*declarations[::-1], *self._code]
        decorations = [note for x in defined for note in self._decorations.get(x.result, ())]
        preamble = [_with_interface(x, used) if x is entry else x for x in self.module.preamble]
        return self.module.encode([*preamble, *decorations, *defined], next(self.new_ids))

    def callee(self, function: Function, arguments: Arguments) -> Callee:
        """A copy of the function for these arguments. It is made once."""
        key = function.declaration.result, arguments
        if key not in self._callees:
            cutter = FunctionCutter(function, arguments, self)
            _, first, *_ = body = cutter.body()
            if first.opcode in (op.RETURN, op.RETURN_VALUE) and all(x in self.constants.values for x in first.operands):
                self._callees[key] = Callee(0, *first.operands)
            else:
                self._callees[key] = Callee(name := next(self.new_ids))
                self._define(name, function, cutter.parameters, body)
        return self._callees[key]

    def copy_decorations(self, old: int, new: int) -> None:
        self._decorations[new] = [x._replace(operands=(new, *x.operands[1:])) for x in self._decorations[old]]

    def _define(self, name: int, old: Function, parameters: list[Instruction], body: list[Instruction]) -> None:
        returns, control = old.declaration.type, old.declaration.operands[0]
        types = (returns, *(parameter.type for parameter in parameters))
        if types not in self._function_types:
            self._function_types[types] = next(self.new_ids)
            self._declarations.append(Instruction.of(op.TYPE_FUNCTION, *types, result=self._function_types[types]))
        declaration = Instruction.of(op.FUNCTION, control, self._function_types[types], kind=returns, result=name)
        self._code += [declaration, *parameters, *body, Instruction.of(op.FUNCTION_END)]

    def _frozen(self, x: Instruction, given: Sequence[int]) -> Instruction:
        """An ordinary constant in place of a specialisation constant."""
        if x.opcode == op.SPEC_COMPOSITE:
            return x._replace(opcode=op.COMPOSITE)
        if x.opcode == op.SPEC_OP:
            return self.constants.declaration(x.type, x.result, self._computed(x))
        number = self.module.decoration(x.result, op.SPEC_ID)
        self._decorations.pop(x.result, None)
        usual = x.operands[0] if x.operands else x.opcode == op.SPEC_TRUE
        value = given[number] & MASK if number is not None and number < len(given) else usual
        return self.constants.declaration(x.type, x.result, value)

    def _computed(self, x: Instruction) -> int:
        opcode, *operands = x.operands
        values = self.constants.values
        try:
            if opcode == op.EXTRACT and len(operands) == 2:
                return values[self._composites[operands[0]][operands[1]]]
            if opcode in OPERATIONS:
                return compute(opcode, [values[operand] for operand in operands])
        except KeyError:
            pass
        raise op.UnknownCodeError(f"a specialisation constant that is computed with opcode {opcode}")


def _with_interface(entry: Instruction, used: set[int]) -> Instruction:
    """An entry point ends with its name, whose last word has a zero byte on top, and the variables that it uses."""
    end = next(i for i in range(2, len(entry.operands)) if entry.operands[i] >> 24 == 0) + 1
    return entry._replace(operands=[*entry.operands[:end], *(x for x in entry.operands[end:] if x in used)])
