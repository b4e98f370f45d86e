"""The record that tells a rerun which files in an output folder are finished.

An output is known by its contents, so it stays known in a copy of the folder, and not once it is cut or replaced. The
line with its digest and its stamp is added *before* it appears, so a kill never leaves an output that is not recorded.
A second line says how the file then looked to `stat`. While it still looks so, a rerun need not read it.
"""

from __future__ import annotations

import contextlib
import stat
import threading
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.files import Draft, digest_of
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.resume import journal
from ncnnpy.jobs.resume.stamps import Stamps
from ncnnpy.jobs.resume.version_1 import Begun, was_made
from ncnnpy.pictures.reading import read_picture
from ncnnpy.tasks.inputs import read_arrays

NAME = ".ncnnpy-job"
VERSION = 2


class Record:
    """Several jobs may add to one record at once, and `publish` may be called from any thread."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._path = folder, folder / NAME
        self._is_new = not folder.exists()
        self._stamps = Stamps(fingerprint, folder)
        self._journal, self._lock = journal.Journal(self._path, b'{"version": '), threading.Lock()
        self._made: dict[str, list[tuple[str, str]]] = {}
        self._seen: dict[str, tuple[str, str]] = {}
        self._begun: dict[str, list[Begun]] = {}
        for _, entry in journal.read(self._path):
            match entry:
                case {"version": 2, "output": str(name), "sha256": str(contents), "stamp": str(stamp)}:
                    self._made.setdefault(name, []).append((contents, stamp))
                case {"version": 2, "output": str(name), "sha256": str(contents), "stat": str(look)}:
                    self._seen[name] = (look, contents)
                case {"version": 1, "output": str(name), "stamp": str(stamp), "replaces": str() | None as replaces}:
                    self._begun.setdefault(name, []).append(Begun(stamp, replaces))
                case {"version": int(version)} if version > VERSION:
                    raise InputError(f"{self._path} is from a newer ncnnpy: upgrade, or delete it to make all again")

    def stamp(self, item: Item) -> str:
        """Take it before the input is read, so that a change meanwhile is noticed by the next run."""
        return self._stamps.behind_links(item)

    def is_finished(self, file: Path, item: Item, stamp: str) -> bool:
        name = self._name(file)
        if name in self._made:
            right = {contents for contents, old in self._made[name] if self._stamps.agree(old, stamp)}
            return bool(right) and self._contents(file) in right
        begun = self._begun.get(name, [])
        if not (begun and self._stamps.is_current(begun[-1].stamp, item) and was_made(file, begun, latest=True)):
            return False
        if not _is_readable(file):
            return False
        # From now on it is known by its contents, like any other.
        if contents := self._contents(file):
            self._note(file, contents, stamp=stamp)
        return True

    def has_named(self, file: Path) -> bool:
        """Whether a job has ever written under this name."""
        return (name := self._name(file)) in self._made or name in self._begun

    def is_own(self, file: Path) -> bool:
        """Whether the file is a job's output, or the wreck of one, so that to replace it loses nothing."""
        name = self._name(file)
        if name not in self._seen and was_made(file, self._begun.get(name, []), latest=False):
            return True
        made = {contents for contents, _ in self._made.get(name, [])}
        return self.has_named(file) and (self._contents(file) in made or not _is_readable(file))

    def publish(self, draft: Draft, file: Path, contents: str, stamp: str) -> None:
        self._append(file, contents, stamp=stamp)
        draft.publish()
        if look := _look(file):
            self._note(file, contents, stat=look)

    def close(self) -> None:
        """A job that made nothing leaves nothing."""
        self._journal.close()
        with contextlib.suppress(OSError):
            if all(file == self._path for file in self._folder.iterdir()):
                self._path.unlink(missing_ok=True)
                if self._is_new:
                    self._folder.rmdir()

    def _contents(self, file: Path) -> str | None:
        look, (seen, contents) = _look(file), self._seen.get(self._name(file), ("", ""))
        if look is None:
            return None
        if look != seen:
            try:
                contents = digest_of(file)
            except OSError:
                return None
            self._seen[self._name(file)] = (look, contents)
            self._note(file, contents, stat=look)
        return contents

    def _append(self, file: Path, contents: str, **more: str) -> None:
        with self._lock:
            self._journal.append({"version": VERSION, "output": self._name(file), "sha256": contents, **more})

    def _note(self, file: Path, contents: str, **more: str) -> None:
        """Add a line that only saves a later run some reading."""
        with contextlib.suppress(InputError):
            self._append(file, contents, **more)

    def _name(self, file: Path) -> str:
        return "/".join(file.parts[len(self._folder.parts) :])


def _look(file: Path) -> str | None:
    """None unless it is a regular file. A program can set the time of modification back, but not that of change."""
    try:
        status = file.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}" if stat.S_ISREG(status.st_mode) else None


def _is_readable(file: Path) -> bool:
    try:
        read_arrays(file) if file.suffix == ".npz" else read_picture(file)
    except InputError:
        return False
    return True
