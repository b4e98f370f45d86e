"""A file of JSON lines that only grows, so that a kill can spoil no more than its last line."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError

Entry = dict[str, Any]


def entries(path: Path) -> Iterator[Entry]:
    """The whole lines of the file, if there is one."""
    try:
        with path.open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):
                    if isinstance(entry := json.loads(line), dict):
                        yield entry
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def append(path: Path, entry: Entry) -> None:
    """Add a line in one write, so that it is safe from a kill and does not mingle with another job's."""
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            is_torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * is_torn + encoded(entry))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def encoded(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"
