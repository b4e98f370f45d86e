"""Results in a .jsonl file. Each line has a stamp that says what it was made from, so the file is its own record."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ncnnpy.files import atomic_write
from ncnnpy.jobs.resume import journal
from ncnnpy.jobs.resume.journal import Entry

VERSION = 1


class Lines:
    def __init__(self, path: Path, fingerprint: str, is_stale: Callable[[str, str], bool]) -> None:
        """Drops failures, torn lines, those of another spec, and those whose input and stamp `is_stale` rejects."""
        self._path = path
        self._finished: set[str] = set()
        if not path.exists():
            return
        with atomic_write(path) as file:
            for entry in journal.entries(path):
                version, _, stamp = str(entry.get("stamp")).partition("-")
                is_ours = version == str(VERSION) and stamp.startswith(fingerprint)
                if is_ours and not is_stale(str(entry.get("input")), stamp):
                    file.write(journal.encoded(entry))
                    self._finished.add(_key(stamp, entry.get("frame")))

    def is_finished(self, stamp: str, frame: int | None = None) -> bool:
        return _key(stamp, frame) in self._finished

    def add(self, entry: Entry, stamp: str) -> None:
        journal.append(self._path, entry if "error" in entry else {**entry, "stamp": f"{VERSION}-{stamp}"})


def _key(stamp: str, frame: int | None) -> str:
    return f"{stamp}-{frame}"
