"""Where the outputs for each input go, and writing them there."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ncnnpy.errors import InputError
from ncnnpy.tasks.files import atomic_write
from ncnnpy.tasks.task import Outputs


def destinations(output: str, inputs: Sequence[Path], also_read: Iterable[Path] = ()) -> dict[Path, Path]:
    """The file that `-o output` means for each input. None is shared, and none is an input or in `also_read`."""
    target = Path(output)
    if target.is_dir() or output.endswith(("/", os.sep)) or not target.suffix:
        if target.exists() and not target.is_dir():
            raise InputError(f"cannot write into {target}: it is a file, not a folder")
        files = {path: target / f"{path.stem}.npz" for path in inputs}
    elif target.suffix.lower() != ".npz":
        raise InputError(f"cannot write {target}: outputs are arrays, so name a .npz file or a folder")
    elif len(set(inputs)) > 1:
        raise InputError(f"{target} holds the outputs for one input: name a folder to get a file for each")
    else:
        files = dict.fromkeys(inputs, target)
    _refuse_clashes(files)
    _refuse_overwriting(files.values(), [*inputs, *also_read])
    return files


def _refuse_clashes(files: dict[Path, Path]) -> None:
    writers: dict[str, Path] = {}
    for source, file in files.items():
        # Names that differ only in case are one file on Windows and macOS.
        first = writers.setdefault(file.name.casefold(), source)
        if first != source:
            raise InputError(f"{first} and {source} would both be written to {file}: rename one")


def _refuse_overwriting(files: Iterable[Path], read: Iterable[Path]) -> None:
    protected = {_identity(path) for path in read if path.exists()}
    for file in files:
        if file.exists() and _identity(file) in protected:
            raise InputError(f"cannot write {file}: it is an input")


def _identity(path: Path) -> tuple[int, int]:
    """What all the names of one file share, through links and on case-blind disks."""
    status = path.stat()
    return status.st_dev, status.st_ino


def save_outputs(outputs: Outputs, path: Path) -> None:
    """Write a .npz with an array for each blob. `np.savez` won't do: it takes a blob called `file` for its argument."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
