"""The part of SPIR-V's grammar that it takes to rename ids. The numbers are those of the specification."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

UNDEF, EXTENSION, EXT_INST_IMPORT, EXT_INST, MEMORY_MODEL = 1, 10, 11, 12, 14
ENTRY_POINT, EXECUTION_MODE, CAPABILITY = 15, 16, 17
TYPE_VOID, TYPE_BOOL, TYPE_INT, TYPE_FLOAT, TYPE_FUNCTION = 19, 20, 21, 22, 33
TRUE, FALSE, CONSTANT, COMPOSITE, NULL = 41, 42, 43, 44, 46
SPEC_TRUE, SPEC_FALSE, SPEC_CONSTANT, SPEC_COMPOSITE, SPEC_OP = 48, 49, 50, 51, 52
FUNCTION, PARAMETER, FUNCTION_END, CALL = 54, 55, 56, 57
VARIABLE, LOAD, STORE, DECORATE, MEMBER_DECORATE, EXTRACT = 59, 61, 62, 71, 72, 81
LOGICAL_OR, LOGICAL_AND, SELECT = 166, 167, 169
PHI, LOOP_MERGE, SELECTION_MERGE, LABEL, BRANCH, BRANCH_IF, SWITCH = range(245, 252)
RETURN, RETURN_VALUE, UNREACHABLE = 253, 254, 255

SPEC_SCALARS, COMPOSITES = (SPEC_TRUE, SPEC_FALSE, SPEC_CONSTANT, SPEC_OP), (COMPOSITE, SPEC_COMPOSITE)

SPEC_ID, BUILT_IN = 1, 11  # decorations
UNROLL = 1  # a loop control

_ACCESS_CHAINS, _SHUFFLES, _CONVERSIONS = (65, 66), range(77, 85), (*range(109, 117), 124)
_ARITHMETIC = (*range(126, 153), *range(154, 158), *range(164, 192), *range(194, 206), 4459, 4460)
PURE = frozenset([UNDEF, VARIABLE, LOAD, *_ACCESS_CHAINS, *_SHUFFLES, *_CONVERSIONS, *_ARITHMETIC])
"""The instructions that do nothing but give a value."""


class UnknownCodeError(Exception):
    """The shader has something that is not understood here, so it has to stay as it is."""


class Syntax(NamedTuple):
    has_type: bool
    has_result: bool
    ids: tuple[int, ...]
    """The positions of the ids among the remaining operands."""


_VALUES = {
    **dict.fromkeys([*PURE, CALL, PHI, PARAMETER, COMPOSITE, SPEC_COMPOSITE], "i*"),
    **dict.fromkeys([227, *range(229, 243)], "i*"),  # atomics
    **dict.fromkeys([*range(333, 342), *range(343, 349), 365, 366], "i*"),  # subgroups' votes and shuffles
    **dict.fromkeys([342, *range(349, 365)], "ili*"),  # subgroups' sums
    **dict.fromkeys([TRUE, FALSE, CONSTANT, NULL, SPEC_TRUE, SPEC_FALSE, SPEC_CONSTANT], "l*"),
    **dict.fromkeys([VARIABLE, FUNCTION, SPEC_OP], "li*"),
    EXT_INST: "ili*",
    LOAD: "ili",  # A load or a store may end with a mask and a scope.
    **dict.fromkeys([68, EXTRACT], "il*"),  # an array's length
    **dict.fromkeys([79, 82], "iil*"),  # shuffle and insert
    4457: "iiili",  # a cooperative matrix's load
    4459: "iiil",  # and product
}
_TYPES = {
    **dict.fromkeys([TYPE_VOID, TYPE_BOOL, TYPE_INT, TYPE_FLOAT, EXT_INST_IMPORT, LABEL], "l*"),
    **dict.fromkeys([23, 24], "il"),  # vectors and matrices
    **dict.fromkeys([28, 29, 30, TYPE_FUNCTION, 4456], "i*"),  # arrays, structs and cooperative matrices
    32: "li",  # pointers
}
_STATEMENTS = {
    **dict.fromkeys([EXTENSION, MEMORY_MODEL, CAPABILITY, ENTRY_POINT, EXECUTION_MODE], "l*"),
    **dict.fromkeys([DECORATE, MEMBER_DECORATE, SELECTION_MERGE], "il*"),
    **dict.fromkeys([FUNCTION_END, BRANCH, RETURN, RETURN_VALUE, UNREACHABLE], "i*"),
    **dict.fromkeys([224, 225, 228], "i*"),  # barriers, and the atomic store
    STORE: "iili",
    LOOP_MERGE: "iil*",
    BRANCH_IF: "iii",
    4458: "iiiili",  # a cooperative matrix's store
}
"""In all three tables, `i` is an id, `l` is a literal, and `*` repeats the letter before it."""


@cache
def syntax(opcode: int, words: int) -> Syntax:
    """For an instruction with this many words after its opcode."""
    has_type, has_result = opcode in _VALUES, opcode in _VALUES or opcode in _TYPES
    count = words - has_type - has_result
    pattern = "ii" + "li" * count if opcode == SWITCH else (_VALUES | _TYPES | _STATEMENTS).get(opcode, "")
    if pattern.endswith("*"):
        pattern = pattern[:-1] + pattern[-2] * count
    if not pattern or count > len(pattern):
        raise UnknownCodeError(f"opcode {opcode} with {count} operands")
    return Syntax(has_type, has_result, tuple(i for i in range(count) if pattern[i] == "i"))
