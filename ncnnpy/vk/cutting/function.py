"""One function, rewritten for the arguments that are constant.

It goes through the blocks in their order, in which a block follows all that lead to it except at the head of a loop.
A block that no branch has reached by then is dead.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ncnnpy.vk.cutting import grammar as op
from ncnnpy.vk.cutting.folding import OPERATIONS, Constants
from ncnnpy.vk.cutting.module import BasicBlock, Function, Instruction, Module

Arguments = tuple[int | None, ...]
"""For each parameter, the id of the constant that it holds or points to, or None."""


class Callee(NamedTuple):
    id: int
    """It is 0 if the function has nothing left to do."""
    returns: int = 0
    """Then this is the constant that it would return."""


class Surroundings(Protocol):
    module: Module
    constants: Constants
    new_ids: Iterator[int]
    unrolls: bool

    def callee(self, function: Function, arguments: Arguments) -> Callee: ...

    def frozen_in(self, function: Function) -> dict[int, int]: ...

    def copy_decorations(self, old: int, new: int) -> None: ...


class _Edge(NamedTuple):
    source: int
    values: list[int]
    """For the phis of the block that it leads to."""


class FunctionCutter:
    def __init__(self, function: Function, arguments: Arguments, shader: Surroundings) -> None:
        self._function, self._shader, self._values = function, shader, shader.constants.values
        self._names = shader.frozen_in(function)
        """The new id for each of the function's old ones, and for each specialisation constant."""
        self._held: dict[int, int] = {}
        """The constants that parameters point to, by old ids."""
        self._edges: dict[int, list[_Edge]] = {function.blocks[0].label: [_Edge(0, [])]}
        self._declared: set[int] = set()
        """The old labels that a merge instruction has named. They must exist, even if nothing leads to them."""
        self._loop_phis: dict[int, list[list[int]]] = {}
        """The operands of each loop's phis, which its back edge completes."""
        self._label = 0
        self._code: list[Instruction] = []
        self.parameters: list[Instruction] = []
        for parameter, constant in zip(function.parameters, arguments, strict=True):
            if constant is None:
                self.parameters.append(self._renamed(parameter))
            else:
                self._names[parameter.result] = self._held[parameter.result] = constant

    def body(self) -> list[Instruction]:
        blocks, position = self._function.blocks, 0
        while position < len(blocks):
            block = blocks[position]
            position += 1
            if block.label in self._edges:
                self._visit(block, self._edges.pop(block.label))
                if self._edges.keys() & block.successors[:1]:  # The back edge of an unrolled loop leads upwards.
                    position = min(position, self._function.positions[block.successors[0]])
            elif block.label in self._declared:
                self._leave_empty(block)
        if self._edges:
            raise op.UnknownCodeError("a block comes before one that leads to it")
        return _without_dead_code(self._code)

    # Blocks.

    def _visit(self, block: BasicBlock, edges: list[_Edge]) -> None:
        is_loop = block.merge is not None and block.merge.opcode == op.LOOP_MERGE
        goes_on = self._peek(block, edges) if is_loop else None
        self._start(block, edges, stays_loop=is_loop and goes_on is None)
        stored: dict[int, int | None] = {**self._held}
        for x in block.body:
            self._instruction(x, stored)
        if goes_on is not None:
            self._peel(block, goes_on)
        elif (target := self._only_target(block)) is not None:
            self._jump(block, target)
        else:
            self._end(block)

    def _start(self, block: BasicBlock, edges: list[_Edge], stays_loop: bool) -> None:
        """A block continues the one before it, if that ends in the only jump to it."""
        label, last = self._label_of(block.label), self._code[-2:]
        follows = len(edges) == 1 and edges[0].source == self._label and bool(last) and last[1].opcode == op.BRANCH
        if follows and last[0].opcode != op.LOOP_MERGE and not stays_loop and block.label not in self._declared:
            self._code.pop()
        else:
            self._label = label
            self._code.append(Instruction(op.LABEL, 0, label, (), ()))
        self._declared.discard(block.label)
        self._loop_phis.pop(block.label, None)
        operands = [[x for edge in edges for x in (edge.values[i], edge.source)] for i in range(len(block.phis))]
        for phi, pairs in zip(block.phis, operands, strict=True):
            if not stays_loop and len(set(pairs[::2])) == 1:
                self._names[phi.result] = pairs[0]
            else:
                ids = range(len(pairs) + 2 * stays_loop)
                self._code.append(Instruction(op.PHI, phi.type, self._new_name(phi.result), pairs, ids))
        if stays_loop:
            self._loop_phis[block.label] = operands
        else:
            del self._names[block.label]  # An unrolled loop comes here again.

    def _leave_empty(self, block: BasicBlock) -> None:
        self._declared.remove(block.label)
        self._code.append(Instruction(op.LABEL, 0, label := self._names.pop(block.label), (), ()))
        self._label = 0
        if (head := (*block.successors, 0)[0]) in self._loop_phis:  # A loop has to keep its back edge.
            for pairs in self._loop_phis.pop(head):
                pairs += pairs[0], label
            self._code.append(Instruction.of(op.BRANCH, self._names.pop(head)))
        else:
            self._code.append(Instruction.of(op.UNREACHABLE))

    # Branches.

    def _only_target(self, block: BasicBlock) -> int | None:
        """Where a branch on a constant leads, if the selection or loop that it belongs to can do without it."""
        end = block.end
        if end.opcode not in (op.BRANCH_IF, op.SWITCH) or (value := self._value(end.operands[0])) is None:
            return None
        if end.opcode == op.SWITCH:
            target = dict(zip(end.operands[2::2], end.operands[3::2], strict=True)).get(value, end.operands[1])
            # A case that branches may break out, for which the switch has to stay.
            assert block.merge
            after = block.merge.operands[0]
            return target if target == after or self._block(target).successors in ([], [after]) else None
        if block.merge is None:
            is_unrolled = end.operands[2] not in self._declared and end.operands[1] not in self._declared
            return end.operands[1 if value else 2] if is_unrolled else None
        return end.operands[1 if value else 2] if block.merge.opcode == op.SELECTION_MERGE else None

    def _jump(self, block: BasicBlock, target: int) -> None:
        self._code.append(Instruction(op.BRANCH, 0, 0, (self._label_of(target),), (0,)))
        self._follow(block, target)

    def _end(self, block: BasicBlock) -> None:
        """Keep the block's last instructions as they are."""
        targets = block.merge.uses if block.merge else []
        self._declared.update(targets)
        for label in (*targets, *block.successors):
            self._label_of(label)
        self._code += [self._renamed(x) for x in (block.merge, block.end) if x]
        for target in dict.fromkeys(block.successors):
            self._follow(block, target)

    def _follow(self, block: BasicBlock, target: int) -> None:
        given = [phi.operands[2 * phi.operands[1::2].index(block.label)] for phi in self._block(target).phis]
        values = [self._names.get(x, x) for x in given]
        if target in self._loop_phis:
            for pairs, value in zip(self._loop_phis.pop(target), values, strict=True):
                pairs += value, self._label
            del self._names[target]
        else:
            self._edges.setdefault(target, []).append(_Edge(self._label, values))

    # Loops. glslang writes one as a head with the phis, a test, the body, and a step that leads back to the head.

    def _peek(self, head: BasicBlock, edges: list[_Edge]) -> bool | None:
        """Whether the loop goes round once more, or None if it has to stay a loop from here on."""
        assert head.merge
        after, step, control = head.merge.operands[:3]
        test = self._block(head.successors[0])
        is_plain = head.end.opcode == op.BRANCH and test.end.opcode == op.BRANCH_IF and not (head.body or test.merge)
        if (
            not is_plain
            or len(edges) > 1
            or test.end.operands[2] != after
            or self._block(step).successors != [head.label]
        ):
            return None
        names = self._names | {phi.result: value for phi, value in zip(head.phis, edges[0].values, strict=True)}
        for x in test.body:
            operands = [names.get(operand, operand) for operand in x.operands]
            names[x.result] = (x.opcode in OPERATIONS and self._shader.constants.fold(x.opcode, x.type, operands)) or 0
        goes_on = self._values.get(names.get(test.end.operands[0], test.end.operands[0]))
        unrolls = self._shader.unrolls and control & op.UNROLL and self._function.predecessors[after] == 1
        return None if goes_on is None or (goes_on and not unrolls) else bool(goes_on)

    def _peel(self, head: BasicBlock, goes_on: bool) -> None:
        """Start one round of a loop as straight code. If it has a `continue`, that becomes the `break` of a switch."""
        assert head.merge
        test, step = head.successors[0], head.merge.operands[1]
        if goes_on and self._function.predecessors[step] > 1:
            self._declared.add(step)
            self._code.append(Instruction.of(op.SELECTION_MERGE, self._label_of(step), 0))
            self._code.append(Instruction.of(op.SWITCH, self._shader.constants.any_integer, self._label_of(test)))
            self._follow(head, test)
        else:
            self._jump(head, test)

    # Instructions.

    def _instruction(self, x: Instruction, stored: dict[int, int | None]) -> None:
        """`stored` has the constants that variables are known to hold."""
        opcode, names = x.opcode, self._names
        if opcode == op.CALL:
            self._call(x, stored)
            return
        same = None
        if opcode in OPERATIONS:
            same = self._shader.constants.fold(opcode, x.type, [names.get(operand, operand) for operand in x.operands])
        elif opcode == op.LOAD:
            same = stored.get(x.operands[0])
        elif opcode == op.STORE and x.operands[0] in self._function.variables:
            value = names.get(x.operands[1], x.operands[1])
            stored[x.operands[0]] = value if value in self._values else None
        else:
            _forget(stored, x.uses)
        if same:
            names[x.result] = same
        else:
            self._code.append(self._renamed(x))

    def _call(self, x: Instruction, stored: dict[int, int | None]) -> None:
        function, given = self._shader.module.functions[x.operands[0]], x.operands[1:]
        arguments = tuple(
            name if (name := self._names.get(old, old)) in self._values else stored.get(old) if only_read else None
            for old, only_read in zip(given, function.only_read, strict=True)
        )
        passed = [argument for argument, constant in zip(given, arguments, strict=True) if constant is None]
        _forget(stored, passed)
        callee = self._shader.callee(function, arguments)
        if callee.id:
            operands = [callee.id, *(self._names.get(argument, argument) for argument in passed)]
            self._code.append(Instruction(op.CALL, x.type, self._new_name(x.result), operands, range(len(operands))))
        else:
            self._names[x.result] = callee.returns

    def _renamed(self, x: Instruction) -> Instruction:
        operands, names = list(x.operands), self._names
        for i in x.ids:
            operands[i] = names.get(operands[i], operands[i])
        return Instruction(x.opcode, x.type, x.result and self._new_name(x.result), operands, x.ids)

    def _new_name(self, old: int) -> int:
        self._names[old] = new = next(self._shader.new_ids)
        if old in self._shader.module.decorations:
            self._shader.copy_decorations(old, new)
        return new

    def _label_of(self, old: int) -> int:
        return self._names.get(old) or self._new_name(old)

    def _value(self, old: int) -> int | None:
        return self._values.get(self._names.get(old, old))

    def _block(self, label: int) -> BasicBlock:
        return self._function.blocks[self._function.positions[label]]


def _forget(stored: dict[int, int | None], pointers: list[int]) -> None:
    for pointer in pointers:
        stored.pop(pointer, None)


def _without_dead_code(code: list[Instruction]) -> list[Instruction]:
    """Without the values that nothing uses, and the variables that are only written."""
    variables = {x.result for x in code if x.opcode == op.VARIABLE}
    unread = variables.difference(x.operands[i] for x in code for i in x.ids if i or x.opcode != op.STORE)
    used = {operand for x in code if x.opcode == op.PHI for operand in x.operands}
    kept = []
    for x in reversed(code):
        if x.result in used or not (x.opcode in op.PURE or (x.opcode == op.STORE and x.operands[0] in unread)):
            used.update(x.uses)
            kept.append(x)
    return kept[::-1]
