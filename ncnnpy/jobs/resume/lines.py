"""Results in a .jsonl file. Each line has a stamp that says what it was made from, so the file is its own record.

A job only appends, so whatever stops it, no line is lost. When it has come to its end, each new line is moved into the
place of the older lines for the same input. All other lines stay as they are, whoever wrote them.
"""

from __future__ import annotations

import codecs
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write, sweep
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.resume import journal
from ncnnpy.jobs.resume.journal import Entry, Journal
from ncnnpy.jobs.resume.owners import Owners
from ncnnpy.jobs.resume.stamps import Stamps

VERSION = 2
_FAILURE_KEYS = {"input", "frame", "time", "error"}

_Key = tuple[str, int | None]
"""An input's name in this job, and a frame of it."""


class _Line(NamedTuple):
    number: int
    start: int
    is_failure: bool
    is_current: bool


class Lines:
    """The file while a job on `items` writes it. Use it in a `with` block, and leave that by an error if cut short."""

    def __init__(
        self, path: Path, fingerprint: str, items: Sequence[Item], overwrite: bool = False, keep_existing: bool = False
    ) -> None:
        self._path, self._items = path, items
        self._overwrite, self._keep_existing = overwrite, keep_existing
        self._stamps = Stamps(fingerprint, path.parent)
        self._journal = Journal(path, b'{"input": ')
        self._begun: dict[str, str] = {}
        self._held: list[Entry] | None = None

    def __enter__(self) -> Lines:
        self._is_new = not os.path.lexists(self._path)
        self._journal.claim()
        try:
            sweep([self._path])
            self._first_size = self._path.stat().st_size
            self._old = self._survey()
        except BaseException:
            self._journal.close()
            raise
        self._is_untidy = any(len(lines) > 1 or not lines[0].is_current for lines in self._old.values())
        # A run in which nothing succeeds is likely mistyped, so it does not add its failures to a file in use.
        if self._first_size:
            self._held = []
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        try:
            if error is None and self._is_untidy and self._held is None:
                self._tidy()
        finally:
            self._journal.close()
            with contextlib.suppress(OSError):
                if self._is_new and not self._path.stat().st_size:
                    self._path.unlink()

    def is_finished(self, item: Item, frame: int | None = None) -> bool:
        """Ask this before the input is read: a line gets the stamp that its input had at the first asking."""
        result = _last_result(self._old.get((item.name, frame), []))
        if result and not self._overwrite and (result.is_current or self._keep_existing):
            self._release()
            return True
        if item.name not in self._begun:
            self._begun[item.name] = f"{VERSION}-{self._stamps.of(item)}"
        return False

    def add(self, item: Item, entry: Entry) -> None:
        """`entry` begins with the key `input`, and has `frame` if it is for one, and `error` if it is a failure."""
        self._is_untidy |= (item.name, entry.get("frame")) in self._old
        if "error" not in entry:
            self._release()
            self._journal.append({**entry, "stamp": self._begun[item.name]})
        elif self._held is None:
            self._journal.append(entry)
        else:
            self._held.append(entry)

    def _release(self) -> None:
        held, self._held = self._held, None
        for failure in held or ():
            self._journal.append(failure)

    def _survey(self) -> dict[_Key, list[_Line]]:
        """The lines that speak of this job's inputs."""
        owner_of = cache(Owners(self._items, self._stamps, self._origins).of)
        found: dict[_Key, list[_Line]] = {}
        start = 0
        for number, (text, entry) in enumerate(journal.read(self._path)):
            if not number and text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"cannot add to {self._path}: it is UTF-16 text; save it as UTF-8")
            if (origin := self._origin(entry)) and (owner := owner_of(*origin)):
                line = _Line(number, start, origin[1] is None, owner.is_current)
                found.setdefault((owner.item.name, entry.get("frame")), []).append(line)
            start += len(text)
        return found

    def _origins(self) -> Iterator[tuple[str, str | None]]:
        """Those of the lines that were there before this job."""
        end = 0
        for text, entry in journal.read(self._path):
            if end < self._first_size and (origin := self._origin(entry)):
                yield origin
            end += len(text)

    def _origin(self, entry: Entry) -> tuple[str, str | None] | None:
        """The input and the stamp of a line that ncnnpy wrote. A failure has no stamp."""
        if not isinstance(entry.get("frame"), int | None):
            return None
        match entry:
            case {"input": str(name), "stamp": str(stamp)} if stamp.startswith(("1-", f"{VERSION}-")):
                return name, stamp[2:]
            case {"input": str(name), "error": str()} if entry.keys() <= _FAILURE_KEYS:
                return name, None
        return None

    def _tidy(self) -> None:
        """Write the file anew, without the lines that later ones replace."""
        changes = _changes(self._survey(), drop_extra_frames=not self._keep_existing)
        if not changes:
            return
        if sys.platform == "win32":
            self._journal.close()
        with atomic_write(self._path) as new, self._path.open("rb") as old, self._path.open("rb") as later:
            for number, text in enumerate(old):
                if number not in changes:
                    new.write(text)
                elif (line := changes[number]) is not None:
                    later.seek(line.start)
                    new.write(later.readline().rstrip(b"\n") + b"\n")


def _changes(found: dict[_Key, list[_Line]], drop_extra_frames: bool) -> dict[int, _Line | None]:
    """By the number of a line: the later line that takes its place, or None if it only goes."""
    last_frames: dict[str, int] = {}
    for (name, frame), lines in found.items():
        if frame is not None and any(line.is_current for line in lines):
            last_frames[name] = max(frame, last_frames.get(name, 0))
    changes: dict[int, _Line | None] = {}
    for (name, frame), lines in found.items():
        result = _last_result(lines)
        # A failure does not replace a result, even one of other settings.
        kept = [result] if result else []
        if lines[-1].is_failure and not (result and result.is_current):
            kept.append(lines[-1])
        elif drop_extra_frames and frame is not None and frame > last_frames.get(name, frame):
            kept = []  # The video has become shorter.
        for index, line in enumerate(lines):
            if (new := kept[index] if index < len(kept) else None) is not line:
                changes[line.number] = new
    return changes


def _last_result(lines: list[_Line]) -> _Line | None:
    return next((line for line in reversed(lines) if not line.is_failure), None)
