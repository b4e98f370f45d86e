"""Declared parameters. A layer's class attributes give each one's key, type, default and valid values."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Generic, TypeVar, overload

import numpy as np

from ncnnpy.format.param import Bits, Number, Value

T = TypeVar("T")


class Param(Generic[T]):
    """`default` is a value, or an earlier parameter whose value is taken."""

    name: str

    def __init__(self, key: int, default: T | Param[T]) -> None:
        self.key = key
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, layer: None, owner: type) -> Param[T]: ...
    @overload
    def __get__(self, layer: object, owner: type) -> T: ...
    def __get__(self, layer: object, owner: type) -> Any:
        """On a layer, the value in its own dictionary hides this."""
        return self

    def resolve(self, values: Mapping[int, Value], earlier: Mapping[str, Any]) -> T:
        """The value that a line of the .param gives or implies. Raises ValueError."""
        if self.key in values:
            return self.parse(values[self.key])
        return earlier[self.default.name] if isinstance(self.default, Param) else self.default

    def parse(self, value: Value) -> T:
        raise NotImplementedError


class Int(Param[int]):
    def __init__(
        self,
        key: int,
        default: int | Param[int] = 0,
        *,
        least: int | None = None,
        choices: Collection[int] | None = None,
    ) -> None:
        super().__init__(key, default)
        self.least = least
        self.choices = choices

    def resolve(self, values: Mapping[int, Value], earlier: Mapping[str, Any]) -> int:
        value = super().resolve(values, earlier)
        if self.least is not None and value < self.least:
            raise ValueError(f"must be at least {self.least}, not {value}")
        if self.choices is not None and value not in self.choices:
            raise ValueError(f"must be one of {', '.join(map(str, self.choices))}, not {value}")
        return value

    def parse(self, value: Value) -> int:
        return _whole(_single(value))


class Flag(Param[bool]):
    def __init__(self, key: int, default: bool | Param[bool] = False) -> None:
        super().__init__(key, default)

    def parse(self, value: Value) -> bool:
        return bool(_whole(_single(value)))


class Float(Param[float]):
    def __init__(self, key: int, default: float | Param[float] = 0.0) -> None:
        super().__init__(key, default)

    def parse(self, value: Value) -> float:
        return _real(_single(value))


class Ints(Param[tuple[int, ...]]):
    def __init__(self, key: int, default: tuple[int, ...] = ()) -> None:
        super().__init__(key, default)

    def parse(self, value: Value) -> tuple[int, ...]:
        return tuple(map(_whole, _several(value)))


class Floats(Param[tuple[float, ...]]):
    def __init__(self, key: int, default: tuple[float, ...] = ()) -> None:
        super().__init__(key, default)

    def parse(self, value: Value) -> tuple[float, ...]:
        return tuple(map(_real, _several(value)))


class Text(Param[str]):
    def __init__(self, key: int, default: str = "") -> None:
        super().__init__(key, default)

    def parse(self, value: Value) -> str:
        if not isinstance(value, str):
            raise ValueError("must be text in quotes")
        return value


def _single(value: Value) -> Number:
    if isinstance(value, (str, list)):
        raise ValueError(f"must be one number, not {value!r}")
    return value


def _several(value: Value) -> list[Number]:
    if isinstance(value, str):
        raise ValueError(f"must be numbers, not {value!r}")
    return value if isinstance(value, list) else [value]


def _whole(number: Number) -> int:
    if isinstance(number, Bits):
        return number.as_int
    if not -(2**31) <= number < 2**31 or number != int(number):
        raise ValueError(f"must be a whole number of 32 bits, not {number}")
    return int(number)


def _real(number: Number) -> float:
    """Rounded to float32, as ncnn holds it. Bits that are a small int were written without a decimal point."""
    if isinstance(number, Bits):
        return float(number.as_int) if abs(number.as_int) < 1 << 23 else number.as_float
    with np.errstate(over="ignore"):
        return float(np.float32(number))
