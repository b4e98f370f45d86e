"""What a compute shader expects of its host, read from its SPIR-V: bindings, constants and local size."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ncnnpy.errors import ModelError
from ncnnpy.vk.signature import Descriptor

Words = tuple[int, ...]

_HEADER_WORDS = 5
_COMPUTE, _WORKGROUP_SIZE = 5, 25  # an execution model, and a built-in variable
_LOCAL_SIZE, _LOCAL_SIZE_ID = 17, 38  # execution modes
_UNIFORM_CONSTANT, _UNIFORM, _PUSH_CONSTANT, _STORAGE_BUFFER = 0, 2, 9, 12  # storage classes


class Opcode(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT = 43
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    FUNCTION_END = 56
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


class Decoration(IntEnum):
    RELAXED_PRECISION = 0
    SPEC_ID = 1
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class ScalarType(NamedTuple):
    offset: int
    code: str
    """Its type, as the `struct` module writes it."""


class Block(NamedTuple):
    members: tuple[tuple[str, tuple[ScalarType, ...]], ...] = ()
    """Each member's name and the numbers in it. An array without a length is given two elements."""
    open_ended: bool = False

    @property
    def scalars(self) -> list[ScalarType]:
        return [scalar for _, scalars in self.members for scalar in scalars]

    @property
    def size(self) -> int:
        return max((offset + struct.calcsize(code) for offset, code in self.scalars), default=0)


class Binding(NamedTuple):
    name: str
    descriptor: Descriptor
    writable: bool
    block: Block | None = None
    """None for an image, which has the remaining fields."""
    axes: int = 0
    image_format: int = 0
    """SPIR-V's number for it, or 0 if the shader leaves it open."""
    relaxed: bool = False
    """Whether it is declared `mediump` or `lowp`."""


class SpecConstant(NamedTuple):
    name: str
    code: str
    default: int
    """Its bits."""


class Extent(NamedTuple):
    """One axis of the local size."""

    default: int
    constant_id: int | None = None


@dataclass(frozen=True)
class Interface:
    bindings: dict[int, Binding]
    push: Block
    constants: dict[int, SpecConstant]
    local_size: tuple[Extent, ...]
    capabilities: frozenset[int]


@lru_cache(maxsize=256)
def reflect(spirv: bytes) -> Interface:
    try:
        return _Module(spirv).interface()
    except (LookupError, ValueError, struct.error) as error:
        raise ModelError("its SPIR-V is damaged, or declares a type that cannot be laid out") from error


def instructions(spirv: bytes) -> Iterator[tuple[int, Words]]:
    """Each one's opcode and operands."""
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    at, op = _HEADER_WORDS, 0
    while at < len(words) and (length := words[at] >> 16):
        op = words[at] & 0xFFFF
        yield op, words[at + 1 : at + length]
        at += length
    if at != len(words) or op != Opcode.FUNCTION_END:
        raise ValueError("the module ends early")


def _text(words: Words) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


class _Module:
    """A module's declarations by id. Names and decorations are keyed by an id, or by a struct's id and a member."""

    def __init__(self, spirv: bytes) -> None:
        self.found: dict[int, list[Words]] = defaultdict(list)
        self.types: dict[int, tuple[int, Words]] = {}
        self.values: dict[int, int] = {}
        self.names: dict[int | Words, str] = defaultdict(str)
        self.decorations: dict[int | Words, dict[int, int]] = defaultdict(dict)
        for op, args in instructions(spirv):
            self.found[op].append(args)
            if op in (Opcode.NAME, Opcode.DECORATE, Opcode.MEMBER_NAME, Opcode.MEMBER_DECORATE):
                target, rest = (args[0], args[1:]) if op in (Opcode.NAME, Opcode.DECORATE) else (args[:2], args[2:])
                if op in (Opcode.NAME, Opcode.MEMBER_NAME):
                    self.names[target] = _text(rest)
                else:
                    self.decorations[target][rest[0]] = rest[1] if rest[1:] else 0
            elif Opcode.TYPE_BOOL <= op <= Opcode.TYPE_POINTER:
                self.types[args[0]] = op, args[1:]
            elif op in (Opcode.CONSTANT, Opcode.SPEC_CONSTANT, Opcode.SPEC_CONSTANT_TRUE, Opcode.SPEC_CONSTANT_FALSE):
                self.values[args[1]] = args[2] if args[2:] else int(op == Opcode.SPEC_CONSTANT_TRUE)

    def interface(self) -> Interface:
        if not any(
            model == _COMPUTE and _text(tuple(rest)) == "main" for model, _, *rest in self.found[Opcode.ENTRY_POINT]
        ):
            raise ModelError("it is not a compute shader with the entry point `main`")
        bindings: dict[int, Binding] = {}
        push = Block()
        for pointer, variable, storage, *_ in self.found[Opcode.VARIABLE]:
            held = self.types[pointer][1][1]
            if storage == _PUSH_CONSTANT:
                push = self.block(held)
            elif storage in (_UNIFORM_CONSTANT, _UNIFORM, _STORAGE_BUFFER):
                # Of several declarations of one binding the first says what it holds, and any may write to it.
                number, binding = self.decorations[variable][Decoration.BINDING], self.binding(variable, held, storage)
                first = bindings.get(number, binding)
                bindings[number] = first._replace(writable=first.writable or binding.writable)
        capabilities = frozenset(args[0] for args in self.found[Opcode.CAPABILITY])
        return Interface(dict(sorted(bindings.items())), push, self.constants(), self.local_size(), capabilities)

    def binding(self, variable: int, held: int, storage: int) -> Binding:
        name, decorations = self.names[variable] or self.names[held], self.decorations[variable]
        if decorations.get(Decoration.DESCRIPTOR_SET):
            raise ModelError(f"{name!r} is in descriptor set {decorations[Decoration.DESCRIPTOR_SET]}, not in set 0")
        writable = Decoration.NON_WRITABLE not in decorations
        op, args = self.types[held]
        if op == Opcode.TYPE_STRUCT:
            if storage == _UNIFORM and Decoration.BUFFER_BLOCK not in self.decorations[held]:
                return Binding(name, Descriptor.UNIFORM_BUFFER, False, self.block(held))
            writable &= any(Decoration.NON_WRITABLE not in self.decorations[held, i] for i in range(len(args)))
            return Binding(name, Descriptor.STORAGE_BUFFER, writable, self.block(held))
        combined = op == Opcode.TYPE_SAMPLED_IMAGE
        op, args = self.types[args[0]] if combined else (op, args)
        if op == Opcode.TYPE_IMAGE:
            texel, dim, _, arrayed, multisampled, sampled, image_format = args[:7]
            if self.types[texel][0] == Opcode.TYPE_FLOAT and dim < 3 and not arrayed and not multisampled:
                kind = Descriptor.SAMPLED_IMAGE if sampled == 1 else Descriptor.STORAGE_IMAGE
                kind = Descriptor.COMBINED_IMAGE_SAMPLER if combined else kind
                relaxed = Decoration.RELAXED_PRECISION in decorations
                return Binding(name, kind, writable and sampled != 1, None, dim + 1, image_format, relaxed)
        raise ModelError(f"{name!r} is neither one buffer nor one 1D, 2D or 3D image of floats")

    def block(self, kind: int) -> Block:
        members = []
        for i, member in enumerate(self.types[kind][1]):
            decorations = self.decorations[kind, i]
            scalars = self.scalars(member, decorations[Decoration.OFFSET], decorations)
            members.append((self.names[kind, i], tuple(scalars)))
        return Block(tuple(members), self.types[self.types[kind][1][-1]][0] == Opcode.TYPE_RUNTIME_ARRAY)

    def scalars(self, kind: int, offset: int, member: dict[int, int]) -> list[ScalarType]:
        """The numbers in a type that starts at `offset`. How a matrix lies is a decoration of its `member`."""
        op, args = self.types[kind]
        if op == Opcode.TYPE_STRUCT:
            return [ScalarType(offset + x.offset, x.code) for x in self.block(kind).scalars]
        if op in (Opcode.TYPE_ARRAY, Opcode.TYPE_RUNTIME_ARRAY):
            count = self.values[args[1]] if op == Opcode.TYPE_ARRAY else 2
            stride = self.decorations[kind][Decoration.ARRAY_STRIDE]
            return [x for i in range(count) for x in self.scalars(args[0], offset + i * stride, member)]
        if op == Opcode.TYPE_MATRIX:
            component, rows = self.types[args[0]][1]
            code = self.code(component)
            across, down = member[Decoration.MATRIX_STRIDE], struct.calcsize(code)
            if Decoration.ROW_MAJOR in member:
                across, down = down, across
            return [ScalarType(offset + i * across + j * down, code) for i in range(args[1]) for j in range(rows)]
        code, count = (self.code(args[0]), args[1]) if op == Opcode.TYPE_VECTOR else (self.code(kind), 1)
        return [ScalarType(offset + i * struct.calcsize(code), code) for i in range(count)]

    def code(self, kind: int) -> str:
        op, args = self.types[kind]
        if op == Opcode.TYPE_BOOL:
            return "I"
        if op == Opcode.TYPE_FLOAT:
            return {16: "e", 32: "f", 64: "d"}[args[0]]
        code = {8: "b", 16: "h", 32: "i", 64: "q"}[args[0]]
        return code if args[1] else code.upper()

    def constants(self) -> dict[int, SpecConstant]:
        constants: dict[int, SpecConstant] = {}
        for op in (Opcode.SPEC_CONSTANT, Opcode.SPEC_CONSTANT_TRUE, Opcode.SPEC_CONSTANT_FALSE):
            for kind, value, *_ in self.found[op]:
                if (number := self.decorations[value].get(Decoration.SPEC_ID)) is not None:
                    if struct.calcsize(code := self.code(kind)) != 4:
                        raise ModelError(f"specialisation constant {number} is not a bool, int, uint or float")
                    name = self.names[value] or (constants[number].name if number in constants else "")
                    constants[number] = SpecConstant(name, code, self.values[value])
        return dict(sorted(constants.items()))

    def local_size(self) -> tuple[Extent, ...]:
        """The built-in variable, if there is one, overrides the execution mode."""
        by_id = [
            parts
            for _, value, *parts in self.found[Opcode.SPEC_CONSTANT_COMPOSITE]
            if self.decorations[value].get(Decoration.BUILT_IN) == _WORKGROUP_SIZE
        ] + [parts for _, mode, *parts in self.found[Opcode.EXECUTION_MODE_ID] if mode == _LOCAL_SIZE_ID]
        if by_id:
            return tuple(Extent(self.values[x], self.decorations[x].get(Decoration.SPEC_ID)) for x in by_id[0])
        (sizes,) = (sizes for _, mode, *sizes in self.found[Opcode.EXECUTION_MODE] if mode == _LOCAL_SIZE)
        return tuple(map(Extent, sizes))
