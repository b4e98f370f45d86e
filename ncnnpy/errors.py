"""Every failure that a user can cause or meet."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class Error(Exception):
    """The base of all of ncnnpy's errors."""


class ModelError(Error):
    """A .param or .bin file is missing, damaged or does not fit the other."""


class InputError(Error):
    """An array, a picture, a name or a setting cannot be used."""


class ShapeError(InputError):
    """A layer cannot take the shape that reaches it."""


class DeviceError(Error):
    """The device is missing, lacks a feature, ran out of memory or failed."""


class PrecisionError(Error):
    """A value does not fit in fp16."""


class OverflowedError(PrecisionError):
    """As the engine first sees it."""

    def __init__(self, layers: tuple[str, ...] = ()) -> None:
        super().__init__("a value overflowed fp16, or is NaN")
        self.layers = layers
        """Those of the first dispatch that met such a value. The last is the one whose result it stored."""


def nearest(word: str, known: Iterable[str], most: int = 8) -> str:
    """The names in `known` as text for a message, those most like `word` first."""
    names = list(known)
    close = difflib.get_close_matches(word, names, most, cutoff=0)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, close)) + more
