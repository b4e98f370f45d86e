"""Where the outputs for each input go, and writing them there."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.tasks.files import atomic_write
from ncnnpy.tasks.pictures.formats import FORMATS

SUFFIXES = (*FORMATS, ".npz")


@dataclass(frozen=True)
class Destination:
    """What `-o` names: one file, or a folder with a file for each input."""

    path: Path
    is_folder: bool
    suffix: str | None  # None leaves the choice to the task.
    protected: frozenset[tuple[int, int]]

    @staticmethod
    def of(output: str, suffix: str | None, inputs: Sequence[Path], also_read: Iterable[Path] = ()) -> Destination:
        """No two inputs will share a file, and no file will replace an input or one of `also_read`."""
        path = Path(output)
        is_folder = path.is_dir() or output.endswith(("/", os.sep)) or not path.suffix
        if is_folder:
            if path.exists() and not path.is_dir():
                raise InputError(f"cannot write into {path}: it is a file, not a folder")
            _refuse_clashes(inputs, path)
        elif path.suffix.lower() not in SUFFIXES:
            raise InputError(f"cannot write {path}: name a folder, or a file that ends in {', '.join(SUFFIXES)}")
        elif suffix not in (None, path.suffix.lower()):
            raise InputError(f"--format is for a folder: {path} has the format of its extension")
        elif len(set(inputs)) > 1:
            raise InputError(f"{path} holds the result for one input: name a folder to get a file for each")
        protected = frozenset(_identity(file) for file in (*inputs, *also_read) if file.exists())
        return Destination(path, is_folder, suffix if is_folder else path.suffix.lower(), protected)

    def file_for(self, source: Path, usual_suffix: str) -> Path:
        file = self.path / f"{source.stem}{self.suffix or usual_suffix}" if self.is_folder else self.path
        if file.exists() and _identity(file) in self.protected:
            raise InputError(f"cannot write {file}: it is an input")
        return file


def _refuse_clashes(inputs: Iterable[Path], folder: Path) -> None:
    writers: dict[str, Path] = {}
    for source in inputs:
        # Names that differ only in case are one file on Windows and macOS.
        first = writers.setdefault(source.stem.casefold(), source)
        if first != source:
            raise InputError(f"{first} and {source} would both be written to one file in {folder}: rename one")


def _identity(path: Path) -> tuple[int, int]:
    """What all the names of one file share, through links and on case-blind disks."""
    status = path.stat()
    return status.st_dev, status.st_ino


def save_outputs(outputs: Mapping[str, Array], path: Path) -> None:
    """Write a .npz with an array for each blob. `np.savez` won't do: it takes a blob called `file` for its argument."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
