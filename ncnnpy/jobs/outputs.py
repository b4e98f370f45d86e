"""What `-o` names, and the checks that it loses nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ncnnpy.errors import InputError
from ncnnpy.files import writing
from ncnnpy.jobs.inputs import EXTRA_SUFFIXES, Item, file_identity
from ncnnpy.jobs.search import Search
from ncnnpy.tasks.saving import SUFFIXES

LINES = ".jsonl"


@dataclass(frozen=True)
class Destination:
    """One file, a file of JSON lines, or a folder with a file for each input."""

    path: Path
    is_folder: bool
    suffix: str | None  # None leaves the choice to the task.

    @staticmethod
    def of(output: str, suffix: str | None, items: Sequence[Item]) -> Destination:
        path = Path(output)
        with writing(path):
            if path.is_dir() or output.endswith(("/", os.sep)) or not path.suffix:
                if path.exists() and not path.is_dir():
                    raise InputError(f"cannot write into {path}: it is a file, not a folder")
                return Destination(path, True, suffix)
        own = path.suffix.lower()
        if own not in (*SUFFIXES, LINES):
            raise InputError(
                f"cannot write {path}: name a folder, or a file that ends in {', '.join(SUFFIXES)}, {LINES}"
            )
        if suffix not in (None, own):
            raise InputError(f"--format is for a folder: {path} has the format of its extension")
        if own != LINES and any(item.name != items[0].name for item in items):
            raise InputError(f"{path} holds the result for one input: name a folder to get a file for each")
        return Destination(path, False, own)

    @property
    def resumes(self) -> bool:
        """Whether a rerun passes over what is finished."""
        return self.is_folder or self.suffix == LINES

    def file_for(self, item: Item, usual_suffix: str) -> Path:
        return self.path / item.mirrored(self.suffix or usual_suffix) if self.is_folder else self.path


def refuse_replacing(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = set(map(file_identity, inputs)) - {None}
    for file in outputs:
        if file_identity(file) in read:
            raise InputError(f"cannot write {file}: it is an input")


def refuse_original(file: Path) -> NoReturn:
    raise InputError(
        f"cannot write {file}: it is in an input folder, and no job has made it; "
        "name another folder, or add --keep-existing"
    )


def one_for_each_file(items: Iterable[Item], folder: Path, search: Search) -> list[Item]:
    """Two inputs may not share a file in `folder`. One that is named twice is taken once."""
    writers: dict[str, Item] = {}
    for item in items:
        # Names that differ only in case are one file on Windows and macOS.
        first = writers.setdefault(key := item.mirrored("").casefold(), item)
        if first is item or first.files == item.files or (item.identity and first.identity == item.identity):
            continue
        # A phone often exports a JPEG beside each HEIC.
        plain, twin = sorted([first, item], key=_needs_extra)
        if _needs_extra(plain) or not _needs_extra(twin):
            raise InputError(f"{first.name} and {item.name} would both be written to one file in {folder}: rename one")
        writers[key] = plain
        search.pass_over(Path(twin.name), "a picture of the same name in another format is taken")
    return list(writers.values())


def _needs_extra(item: Item) -> bool:
    return item.name.lower().endswith(EXTRA_SUFFIXES)
