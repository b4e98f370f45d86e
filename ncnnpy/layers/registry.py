"""The built-in layers by their type in a .param. A family of them is imported when a model first needs it."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")

_PACKAGE = "ncnnpy.layers.builtin"
_USUAL_FAMILIES = """
    plumbing convolution activation pooling joining arithmetic normalization reshaping rearranging interp cropping
""".split()  # noqa: SIM905
"""Those that most models have are searched first. The rest of the package follows, so a new one needs no entry."""


class Registry(Mapping[str, T]):
    def __init__(self) -> None:
        self._types: dict[str, T] = {}

    def add(self, name: str, layer: T) -> None:
        self._types[name] = layer

    def __getitem__(self, name: str) -> T:
        families = _families()
        while name not in self._types and (family := next(families, None)):
            importlib.import_module(family)
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        for family in _families():
            importlib.import_module(family)
        return iter(sorted(self._types))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _families() -> Iterator[str]:
    yield from (f"{_PACKAGE}.{family}" for family in _USUAL_FAMILIES)
    yield from (x.name for x in pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}."))
