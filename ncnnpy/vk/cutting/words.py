"""Instructions as SPIR-V's words again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.vk.cutting.module import Instruction, Module


class Words(NamedTuple):
    values: Array
    is_id: Array

    @staticmethod
    def of(instructions: Iterable[Instruction]) -> Words:
        words: list[int] = []
        positions: list[int] = []
        for opcode, kind, result, operands, ids in instructions:
            head = (kind, result) if kind else (result,) if result else ()
            words += 1 + len(head) + len(operands) << 16 | opcode, *head
            positions += [len(words) + i for i in (*range(-len(head), 0), *ids)]
            words += operands
        is_id = np.zeros(len(words), bool)
        is_id[positions] = True
        return Words(np.array(words, np.uint32), is_id)

    @staticmethod
    def joined(parts: Iterable[Words]) -> Words:
        return Words(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def ids(self) -> set[int]:
        return set(self.values[self.is_id].tolist())

    def to_bytes(self, original: Module) -> bytes:
        """Ids that `original` lacks are numbered in their order here, so what was cut before leaves no trace."""
        values, is_new = self.values.copy(), self.is_id & (self.values >= original.bound)
        _, firsts, which = np.unique(values[is_new], return_index=True, return_inverse=True)
        values[is_new] = original.bound + firsts.argsort().argsort()[which]
        header = [original.magic, original.version, 0, original.bound + len(firsts), 0]
        return np.array(header, np.uint32).tobytes() + values.tobytes()
