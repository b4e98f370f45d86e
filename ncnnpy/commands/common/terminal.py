"""Printing. Answers go to stdout; notes and errors go to stderr."""

from __future__ import annotations

import contextlib
import json
import math
import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from ncnnpy.files import writing

# Control characters, line breaks, and overrides of the writing direction.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(line: str) -> None:
    with writing("to stdout"):
        click.echo(_printable(line, sys.stdout.encoding))


def stream(text: str) -> None:
    """A piece of running text, which keeps its line breaks and tabs."""
    parts = re.split(r"(\r?\n|\t)", text)
    parts[::2] = [_printable(part, sys.stdout.encoding) for part in parts[::2]]
    with writing("to stdout"):
        click.echo("".join(parts), nl=False)


def note(message: str) -> None:
    with contextlib.suppress(OSError):  # A job is not given up for want of room for its log.
        click.echo(_printable(message, sys.stderr.encoding), err=True)


def complain(error: Exception) -> None:
    note(f"error: {error}")


def print_json(value: Any) -> None:
    with writing("to stdout"):
        click.echo(json.dumps(_finite(value)))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns, one line a row however narrow the terminal is, so that the output can be piped."""
    rows = [[_printable(cell, "utf-8") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _printable(text: str, encoding: str) -> str:
    """Names come from files: escape what would steer the terminal, and what its encoding lacks."""
    shown = _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)
    return shown.encode(encoding, "backslashreplace").decode(encoding)
