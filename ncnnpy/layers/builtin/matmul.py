"""Products of input blobs: MatMul, and Einsum, which comes down to a chain of them."""
# ruff: noqa: N815 (parameters keep ncnn's names)

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ncnnpy.errors import ShapeError
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Ints

_EQUATION = re.compile(r"([a-z]{1,4}(?:,[a-z]{1,4})*)->([a-z]{0,4})")


@builtin
class MatMul(Layer):
    """The matrix product over the last two axes, with NumPy's rules for vectors and for the leading axes."""

    transB = Flag(0)

    def lower(self, a: Tensor, b: Tensor) -> Tensor:
        if b.rank == 1:
            return (a @ b.reshape(-1, 1)).reshape(*a.shape[:-1] or (1,))
        return a @ (b.moveaxis(-1, -2) if self.transB else b)


class _Term(NamedTuple):
    """A tensor with a letter for each axis. With no letters it is one number."""

    x: Tensor
    letters: str

    def lengths(self, letters: Iterable[str]) -> list[int]:
        return [self.x.shape[self.letters.index(letter)] for letter in letters]

    def grouped(self, *groups: str) -> Tensor:
        """With one axis for each group of letters."""
        order = [self.letters.index(letter) for letter in "".join(groups)]
        return self.x.transpose(*order or [0]).reshape(*[math.prod(self.lengths(group)) for group in groups] or [1])

    def diagonal(self) -> _Term:
        """With each repeated letter once: a diagonal is every (n + 1)th value of a flattened square."""
        for first, letter in enumerate(self.letters):
            if (second := self.letters.find(letter, first + 1)) > 0:
                others = [axis for axis in range(self.x.rank) if axis not in (first, second)]
                squares = self.x.transpose(*others, first, second)
                flat = squares.reshape(*squares.shape[:-2], -1)
                letters = "".join(self.letters[axis] for axis in others) + letter
                return _Term(flat.slice(-1, step=squares.shape[-1] + 1), letters).diagonal()
        return self

    def summed(self, keep: str) -> _Term:
        """Over the letters that are not in `keep`."""
        kept = _among(self.letters, keep)
        sums = self.x.reduce(Reducer.SUM, [axis for axis, letter in enumerate(self.letters) if letter not in keep])
        return _Term(sums.reshape(*self.lengths(kept) or [1]), kept)

    def times(self, other: _Term, keep: str) -> _Term:
        """The product, summed over the letters that are not in `keep`."""
        a, b = self.summed(keep + other.letters), other.summed(keep + self.letters)
        shared = _among(a.letters, b.letters)
        outer, inner = _among(shared, keep), _without(shared, keep)
        rows, columns = _without(a.letters, shared), _without(b.letters, shared)
        left, right = a.grouped(outer, rows, inner), b.grouped(outer, inner, columns)
        product = left @ right if inner else left * right
        return _Term(product.reshape(*a.lengths(outer + rows) + b.lengths(columns) or [1]), outer + rows + columns)


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _without(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter not in others)


@builtin
class Einsum(Layer):
    """A sum of products in Einstein's notation, such as `ik,kj->ij`. The equation is given as character codes."""

    equation = Ints(0)

    def check(self) -> None:
        text = "".join(chr(code) if 32 <= code < 127 else "?" for code in self.equation)
        match = _EQUATION.fullmatch("ii->" if text == "ii" else text)
        if not match:
            raise self.error(f"its equation {text!r} is not of the form 'ik,kj->ij', with at most 4 letters a blob")
        self._operands, self._result = match[1].split(","), match[2]
        if len(self._operands) != len(self.bottoms):
            raise self.error(f"its equation {text!r} is not for {len(self.bottoms)} input blobs")
        if len(set(self._result) & set(match[1])) != len(self._result):
            raise self.error(f"the result of {text!r} repeats a letter, or has one that no input has")

    def lower(self, *inputs: Tensor) -> Tensor:
        lengths: dict[str, int] = {}
        for x, letters in zip(inputs, self._operands, strict=True):
            for letter, length in zip(letters, x.expect(len(letters)), strict=True):
                if lengths.setdefault(letter, length) != length:
                    raise ShapeError(f"axis {letter!r} has the lengths {lengths[letter]} and {length}")
        total, *rest = (_Term(x, letters).diagonal() for x, letters in zip(inputs, self._operands, strict=True))
        while rest:
            term = rest.pop(0)
            total = total.times(term, keep=self._result + "".join(later.letters for later in rest))
        return total.summed(self._result).grouped(*self._result)
