"""A stamp says what a result was made from: the model and its settings, which input, and which edition of it.

It is a few digests with dashes between them. Version 2 is `fingerprint-edition-absolute-relative`. The last two are
the input's place, from the root and from the results' folder, so an input is still known if either has been moved, or
both together. Version 1 is `fingerprint-digest`, of the input's real path and its edition at once.
"""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from ncnnpy.jobs.inputs import Item, file_identity, real_path
from ncnnpy.jobs.spec import digest

_Files = list[tuple[str, Path]]
"""Each with the name of its blob, if it has one."""


class Stamps:
    """The stamps of one job, whose results lie in `folder`."""

    def __init__(self, fingerprint: str, folder: Path) -> None:
        self._fingerprint, self._folder = fingerprint, os.path.realpath(folder)
        self._spellings = cache(self._spell)

    def of(self, item: Item) -> str:
        """The stamp for a result that is made from the input as it is now."""
        return self._of(_files(item))

    def behind_links(self, item: Item) -> str:
        """A stamp that all the names of one file share. Its inode is a third place, for hard links."""
        files = [(blob, real_path(file) if _link(file) else file) for blob, file in _files(item)]
        return f"{self._of(files)}-{digest([(blob, file_identity(file)) for blob, file in files])}"

    def places(self, item: Item) -> list[str]:
        """The same however the path is spelt, and through whichever linked folders it leads."""
        return self._places(_files(item))

    def is_current(self, stamp: str, item: Item) -> bool:
        """Whether this job would make the same of `item` again."""
        if stamp.count("-") == 1:
            return stamp == f"{self._fingerprint}-{origin_in_version_1(item)}"
        return self.agree(stamp, self.of(item))

    @staticmethod
    def agree(old: str, new: str) -> bool:
        """The fingerprint and the edition must be the same, and one of the places."""
        these, those = old.split("-"), new.split("-")
        return these[:2] == those[:2] and not set(these[2:]).isdisjoint(those[2:])

    def _of(self, files: _Files) -> str:
        editions = [(_edition(file), _link(file)) for _, file in files]
        return "-".join([self._fingerprint, digest(editions), *self._places(files)])

    def _places(self, files: _Files) -> list[str]:
        spelt = [(blob, self._spellings(file.parent), file.name) for blob, file in files]
        return [digest([(blob, folders[way], name) for blob, folders, name in spelt]) for way in (0, 1)]

    def _spell(self, folder: Path) -> tuple[str, str]:
        real = os.path.realpath(folder)
        try:
            return real, os.path.relpath(real, self._folder)
        except ValueError:  # They are on two drives of Windows.
            return real, real


def origin_in_version_1(item: Item) -> str:
    return digest([(os.path.realpath(file), _edition(file)) for file in item.files])


def _files(item: Item) -> _Files:
    return sorted(item.blobs.items()) if item.blobs else [("", Path(item.name))]


def _edition(file: Path) -> str | None:
    """A text that changes whenever the file is written, or None if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def _link(file: Path) -> str | None:
    """A link that is pointed at another file is a new edition, though the two be alike in size and time."""
    try:
        return str(file.readlink())
    except OSError:
        return None
