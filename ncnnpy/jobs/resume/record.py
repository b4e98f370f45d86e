"""The record that tells a rerun which files in an output folder are finished.

A line is added *before* its file is made, with the edition of the file that is about to be replaced. The file is
finished once it is any other edition. So the rename that makes a file appear also marks it as done: a kill cannot come
between the two, no clocks are compared, and workers on other machines never touch the record.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.jobs.resume import journal
from ncnnpy.jobs.spec import edition

NAME = ".ncnnpy-job"
VERSION = 1


class Record:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / NAME
        self._is_new = not folder.exists()
        self._finished: dict[str, str] = {}
        for _, entry in journal.read(self._path):
            match entry:
                case {"version": version} if version != VERSION:
                    raise InputError(f"{self._path} is from a newer ncnnpy: upgrade, or delete it to make all again")
                case {"output": str(name), "stamp": str(stamp), "replaces": replaced}:
                    if edition(folder / name) in (None, replaced):
                        self._finished.pop(name, None)
                    else:
                        self._finished[name] = stamp

    def is_finished(self, file: Path, stamp: str) -> bool:
        return self._finished.get(self._name(file)) == stamp

    def begin(self, file: Path, stamp: str, replaces: str | None) -> None:
        with contextlib.closing(journal.Journal(self._path, b'{"version": ')) as lines:
            lines.append({"version": VERSION, "output": self._name(file), "stamp": stamp, "replaces": replaces})

    def drop_if_alone(self) -> None:
        """A job that made nothing leaves nothing."""
        with contextlib.suppress(OSError):
            if all(file == self._path for file in self._folder.iterdir()):
                self._path.unlink()
                if self._is_new:
                    self._folder.rmdir()

    def _name(self, file: Path) -> str:
        return file.relative_to(self._folder).as_posix()
