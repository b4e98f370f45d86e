"""What makes FFmpeg's libraries, through any version of PyAV, safe to use on users' files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import av.logging

from ncnnpy.errors import InputError

ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}
"""The arguments with which `av.open` takes tags that are not UTF-8. From PyAV 19 on it always does."""

Complaint = tuple[int, str, str]
"""A line of FFmpeg's log: its level, the name of the format or codec that wrote it, and the text."""


@contextlib.contextmanager
def complaints() -> Iterator[list[Complaint]]:
    """The errors that FFmpeg logs meanwhile, from any thread. Many reach a caller in no other way."""
    level = av.logging.get_level()
    with av.logging.Capture(local=False) as log:
        av.logging.set_skip_repeated(False)
        av.logging.set_level(av.logging.ERROR)
        try:
            yield log
        finally:
            av.logging.set_level(level)


@contextlib.contextmanager
def blaming(message: str) -> Iterator[None]:
    """FFmpeg's errors do not say which file they are about."""
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{message}: {error.strerror}") from error


def fraction(ratio: Any, unknown: int = 1) -> Fraction:
    """PyAV gives an unknown ratio as None or as 0."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(unknown)
