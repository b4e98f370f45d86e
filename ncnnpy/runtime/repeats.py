"""Recognising a call that is like an earlier one, whose names and arrays need not be checked again.

The checks take a few microseconds, which is several percent of a small model's run.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from ncnnpy.runtime.request import Request

Likeness: TypeAlias = "tuple[object, ...] | None"

_MOST_REQUESTS = 64


def likeness(feed: object, outputs: Iterable[Any] | None, on_device: bool) -> Likeness:
    """All that a call's request depends on. It is None unless the feed is a dict of NumPy arrays.

    It is also None for outputs that come from an iterator, which reading would use up.
    """
    if type(feed) is not dict or not (outputs is None or type(outputs) in (list, tuple)):
        return None
    parts: list[object] = [on_device, None if outputs is None else tuple(outputs)]
    for name, array in feed.items():
        if type(array) is not np.ndarray:
            return None
        parts += name, array.shape, array.dtype
    return tuple(parts)


class Repeats:
    """The requests of earlier calls, by their likeness. A call with a name that cannot be hashed is never known."""

    def __init__(self) -> None:
        self._requests: dict[Likeness, Request] = {}

    def find(self, call: Likeness) -> Request | None:
        try:
            return self._requests.get(call)
        except TypeError:
            return None

    def note(self, call: Likeness, request: Request) -> None:
        if call is not None:
            if len(self._requests) >= _MOST_REQUESTS:
                self._requests.clear()
            with suppress(TypeError):
                self._requests[call] = request
