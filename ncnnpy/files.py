"""Reading text files and writing output files, with errors that name the file."""

from __future__ import annotations

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings

from ncnnpy.errors import InputError

MAX_TEXT_BYTES = 32 << 20


def read_text(path: Path, what: str) -> str:
    """The text of a UTF-8 or UTF-16 file. `what` says in an error which kind of file was wanted."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise InputError(f"the {what} {path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"the {what} {path} is not UTF-8 text: save it as UTF-8") from error
    except ValueError as error:
        raise InputError(f"{str(path)!r} cannot be the name of a {what}: {error}") from error
    if "\0" in text:
        raise InputError(f"the {what} {path} holds NUL characters: save it as UTF-8 text")
    return text


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` whole or not at all."""
    partial = path.with_name(f"{_partial_prefix(path)}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def sweep(paths: Iterable[Path]) -> None:
    """Remove what killed processes left of their writes to `paths`. Writes to other files are not disturbed."""
    partials: dict[Path, list[Path]] = {}
    for path in paths:
        with contextlib.suppress(OSError):
            if path.parent not in partials:
                partials[path.parent] = list(path.parent.glob(".*.part"))
            for partial in partials[path.parent]:
                if partial.name.startswith(_partial_prefix(path)):
                    partial.unlink()


def _partial_prefix(path: Path) -> str:
    """A digest, since the name itself may be as long as a name can be."""
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"
