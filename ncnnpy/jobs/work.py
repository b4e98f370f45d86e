"""What a job asks of a thread or a worker, and what it gets back. Both are small enough to send."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ncnnpy.files import Draft
from ncnnpy.pictures.picture import Picture

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class WorkOrder:
    source: Path | dict[str, Path]
    target: Path | None = None
    is_recorded: bool = False
    """If so, the file is left as a draft, for the job to publish once it has recorded it."""
    quality: int | None = None
    picture: Picture | None = None
    """What `source` holds, if it has been read already. A cluster's orders never have one."""


@dataclass(frozen=True)
class Outcome:
    answer: dict[str, Any] = field(default_factory=dict)
    """The JSON of a result or of an error. It is empty for an input that was finished before."""
    rows: Sequence[Sequence[str]] = ()
    """The answer for a person."""
    draft: Draft | None = None
    contents: str = ""
    """The digest of the draft."""


Finish = Callable[[Outcome], Outcome]
"""The last step of an order, which runs in the job's own process."""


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
