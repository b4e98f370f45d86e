"""A stamp says what a result was made from: the model and its settings, which input, and which edition of it.

It is a few digests with dashes between them. Version 2 is `fingerprint-edition-absolute-relative`. The last two are
the input's place, from the root and from the results' folder, so an input is still known if either has been moved, or
both together. Version 1 is `fingerprint-digest`, of the input's real path and its edition at once.
"""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from ncnnpy.jobs.inputs import Item, file_identity
from ncnnpy.jobs.spec import digest


class Stamps:
    """The stamps of one job, whose results lie in `folder`."""

    def __init__(self, fingerprint: str, folder: Path) -> None:
        self._fingerprint, self._folder = fingerprint, os.path.realpath(folder)
        self._spellings = cache(self._spell)

    def of(self, item: Item) -> str:
        """The stamp for a result that is made from the input as it is now."""
        editions = [(edition(file), _link(file)) for _, file in _named_files(item)]
        return "-".join([self._fingerprint, digest(editions), *self.places(item)])

    def places(self, item: Item) -> list[str]:
        """The same however the path is spelt, and through whichever linked folders it leads."""
        files = [(blob, self._spellings(file.parent), file.name) for blob, file in _named_files(item)]
        return [digest([(blob, folders[way], name) for blob, folders, name in files]) for way in (0, 1)]

    def is_current(self, stamp: str, item: Item) -> bool:
        """Whether this job would make the same of `item` again."""
        match stamp.split("-"):
            case [self._fingerprint, origin]:
                return origin == origin_in_version_1(item)
            case [self._fingerprint, old_edition, *old_places]:
                _, new_edition, *places = self.of(item).split("-")
                return old_edition == new_edition and not set(places).isdisjoint(old_places)
        return False

    def is_current_through_link(self, stamp: str, made_from: Item, item: Item) -> bool:
        """The same, for a result that was made from another name of the file."""
        return identity(made_from) == identity(item) is not None and self.is_current(stamp, made_from)

    def _spell(self, folder: Path) -> tuple[str, str]:
        real = os.path.realpath(folder)
        try:
            return real, os.path.relpath(real, self._folder)
        except ValueError:  # They are on two drives of Windows.
            return real, real


def origin_in_version_1(item: Item) -> str:
    return digest([(os.path.realpath(file), edition(file)) for file in item.files])


def edition(file: Path) -> str | None:
    """A text that changes whenever the file is written, or None if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def identity(item: Item) -> int | None:
    """What all the names of one file share, through links and on case-blind disks."""
    return None if item.blobs else file_identity(item.name)


def _named_files(item: Item) -> list[tuple[str, Path]]:
    return sorted(item.blobs.items()) if item.blobs else [("", Path(item.name))]


def _link(file: Path) -> str | None:
    """A link that is pointed at another file is a new edition, though the two be alike in size and time."""
    try:
        return str(file.readlink())
    except OSError:
        return None
