"""`-` for stdin and stdout. Readers and writers of pictures seek, so each pipe goes through a temporary file."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.files import scratch_folder, writing
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.work import Outcome

PIPE = "-"


@contextlib.contextmanager
def from_stdin(wanted: str = "a picture") -> Iterator[Item]:
    with scratch_folder() as folder:
        path = folder / "stdin"
        with writing(f"stdin to the temporary folder {folder.parent}"), path.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        if not path.stat().st_size:
            raise InputError(f"stdin is empty: pipe {wanted} into it")
        yield Item(str(path))


def without_path(outcome: Outcome, item: Item) -> Outcome:
    """The temporary file means nothing to a user, so an error speaks of stdin."""
    error = outcome.answer.get("error")
    return Outcome({"error": error.replace(item.name, "stdin")}) if error else outcome


@contextlib.contextmanager
def to_stdout(suffix: str) -> Iterator[Path]:
    """A path whose file, if one is made, goes to stdout."""
    if sys.stdout.isatty():
        raise InputError("-o - writes a picture to stdout, which is a terminal: redirect it")
    with scratch_folder() as folder:
        path = folder / f"stdout{suffix}"
        yield path
        if path.exists():
            with path.open("rb") as file, writing("to stdout"):
                shutil.copyfileobj(file, sys.stdout.buffer)
                sys.stdout.buffer.flush()
