"""A file of JSON lines that grows a whole line at a time, and that one job at a time may write."""

from __future__ import annotations

import contextlib
import io
import json
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError
from ncnnpy.files import writing

Entry = dict[str, Any]


def read(path: Path) -> Iterator[tuple[bytes, Entry]]:
    """Each line of the file, if there is one, and its JSON object. That is empty for a line that holds none."""
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            for line in file:
                yield line, _parsed(line)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


class Journal:
    """Appends to the file, which is made by the first line. Every line that it is given begins with `opening`."""

    def __init__(self, path: Path, opening: bytes) -> None:
        self._path, self._opening = path, opening
        self._file: io.FileIO | None = None
        self._is_mended = False

    def claim(self) -> None:
        """Open the file, and keep other jobs from claiming it until `close`."""
        with writing(self._path):
            file = self._opened()
            # Windows needs no lock: it refuses to replace a file that another job has open.
            if sys.platform == "win32" or not self._path.is_file():
                return
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_free = os.path.samestat(os.fstat(file.fileno()), self._path.stat())
            except OSError as error:  # Some network file systems have no locks.
                is_free = not isinstance(error, BlockingIOError)
        if not is_free:
            self.close()
            raise InputError(f"cannot write {self._path}: another job is writing it")

    def append(self, entry: Entry) -> None:
        """A line goes in one write, so that it does not mingle with others. What a full disk cuts is taken back."""
        line, written = json.dumps(entry).encode() + b"\n", 0
        with writing(self._path):
            file = self._opened()
            if not self._is_mended:
                line = self._mend(file) + line
            try:
                while written < len(line):
                    written += file.write(line[written:])
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(file.seek(0, os.SEEK_END) - written)
                raise
            self._is_mended = True

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with writing(self._path):
                file.close()

    def _opened(self) -> io.FileIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = io.FileIO(self._path, "a")
        return self._file

    def _mend(self, file: io.FileIO) -> bytes:
        """Remove a last line of ours that a crash has cut. Gives the newline that any other last line lacks."""
        status = os.fstat(file.fileno())
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            return b""
        with self._path.open("rb") as lines:
            lines.seek(-1, os.SEEK_END)
            if lines.read(1) == b"\n":
                return b""
        last = b""
        for last, _ in read(self._path):  # noqa: B007
            pass
        # After a power cut, the end of a file may read as zeros.
        if _parsed(last) or not self._opening.startswith(last.rstrip(b"\0")[: len(self._opening)]):
            return b"\n"
        file.truncate(status.st_size - len(last))
        return b""


def _parsed(line: bytes) -> Entry:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}
