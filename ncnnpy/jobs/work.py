"""What a job asks of a thread or a worker, and what it gets back. Both are small, and hold no pixels."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class Order:
    source: Path | dict[str, Path]
    target: Path | None = None
    replaces: str | None = None
    """The edition of `target` when the order was given."""


@dataclass(frozen=True)
class Outcome:
    answer: dict[str, Any] = field(default_factory=dict)
    """The JSON of a result or of an error. It is empty for an input that was finished before."""
    rows: Sequence[Sequence[str]] = ()
    """The answer for a person."""


class Pending(Protocol[T_co]):
    """A future, of a thread or of Dask."""

    def result(self) -> T_co: ...


def ahead(started: Iterable[T], count: int) -> Iterator[T]:
    """The same elements, each handed on only when `count` later ones have been started. This bounds a job's queue."""
    window: deque[T] = deque()
    for element in started:
        window.append(element)
        if len(window) > count:
            yield window.popleft()
    while window:
        yield window.popleft()
