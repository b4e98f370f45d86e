"""How failures reach a program: ncnn's return codes, and the cause on stderr, since few programs look at the codes."""

from __future__ import annotations

import sys

from ncnnpy.errors import DeviceError, Error

OK = 0
FAILED = -1
OUT_OF_MEMORY = -100


class LayerError(Error):
    """One of the program's own layers returned a code other than 0."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def note(message: object) -> None:
    if sys.stderr:  # a windowed program has none
        sys.stderr.write(f"ncnnpy: {message}\n")


def failure(error: Error) -> int:
    """Print the cause, and give the code to return."""
    note(error)
    if isinstance(error, LayerError):
        return error.code
    return OUT_OF_MEMORY if isinstance(error, DeviceError) else FAILED
