"""How much shared memory a pipeline declares, read from its SPIR-V and its specialisation constants."""

import operator
import struct
from functools import cache

INT, FLOAT, VECTOR, ARRAY, POINTER = 21, 22, 23, 28, 32
CONSTANT, SPEC_CONSTANT, SPEC_COMPOSITE, SPEC_OPERATION = 43, 50, 51, 52
FUNCTION, VARIABLE, DECORATE, EXTRACT = 54, 59, 71, 81
SPEC_ID, WORKGROUP = 1, 4

OPERATIONS = {
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    **dict.fromkeys([134, 135], operator.floordiv),
    **dict.fromkeys([137, 138, 139], operator.mod),
    **dict.fromkeys([166, 197], operator.or_),
    **dict.fromkeys([167, 199], operator.and_),
    168: operator.not_,
    169: lambda condition, a, b: a if condition else b,
    170: operator.eq,
    171: operator.ne,
    **dict.fromkeys([172, 173], operator.gt),
    **dict.fromkeys([174, 175], operator.ge),
    **dict.fromkeys([176, 177], operator.lt),
    **dict.fromkeys([178, 179], operator.le),
    **dict.fromkeys([194, 195], operator.rshift),
    196: operator.lshift,
}


@cache
def _declarations(spirv):
    """Types and constants by their id, the number of each specialisation constant, and the shared variables' types."""
    words, at = struct.unpack(f"<{len(spirv) // 4}i", spirv), 5
    declared, numbers, shared = {}, {}, []
    while (opcode := words[at] & 0xFFFF) != FUNCTION:
        args, at = words[at + 1 : at + (words[at] >> 16)], at + (words[at] >> 16)
        if opcode in (INT, FLOAT, VECTOR, ARRAY, POINTER):
            declared[args[0]] = opcode, args[1:]
        elif opcode in (CONSTANT, SPEC_CONSTANT, SPEC_COMPOSITE, SPEC_OPERATION):
            declared[args[1]] = opcode, args[2:]
        elif opcode == DECORATE and args[1] == SPEC_ID:
            numbers[args[0]] = args[2]
        elif opcode == VARIABLE and args[2] == WORKGROUP:
            shared.append(args[0])
    return declared, numbers, shared


def shared_bytes(recipe):
    declared, numbers, shared = _declarations(recipe.spirv)

    def value(name):
        opcode, args = declared[name]
        if opcode == SPEC_COMPOSITE:
            return list(map(value, args))
        if opcode == SPEC_OPERATION:
            return value(args[1])[args[2]] if args[0] == EXTRACT else OPERATIONS[args[0]](*map(value, args[1:]))
        given = name in numbers and numbers[name] < len(recipe.constants)
        return recipe.constants[numbers[name]] if given else args[0]

    def size(name):
        opcode, args = declared[name]
        if opcode in (INT, FLOAT):
            return args[0] // 8
        if opcode == POINTER:
            return size(args[1])
        return size(args[0]) * (args[1] if opcode == VECTOR else value(args[1]))

    return sum(map(size, shared))
