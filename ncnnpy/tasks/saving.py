"""Where a result is saved and as what kind of file, and writing a model's raw outputs."""

from __future__ import annotations

import contextlib
import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, BinaryIO, TypeAlias

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write
from ncnnpy.pictures.formats import FORMATS

SUFFIXES = (*FORMATS, ".npz")

Destination: TypeAlias = "str | os.PathLike[str] | IO[bytes]"


def name_of(target: Destination) -> str:
    name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the buffer"


def suffix_for(target: Destination, wanted: str | None) -> str:
    """Which of `SUFFIXES` to write: the format that is `wanted`, or else the one in the target's name."""
    name = name_of(target)
    suffix = (f".{wanted.removeprefix('.')}" if wanted else Path(name).suffix).lower()
    if suffix in SUFFIXES:
        return suffix
    if not wanted and isinstance(target, str | os.PathLike):
        raise InputError(f"cannot write {name}: name a file that ends in {', '.join(FORMATS)} or .npz")
    fault = f"there is no format {wanted!r}" if wanted else "it has no extension that tells the format"
    raise InputError(f"cannot write {name}: {fault}; give format= one of {', '.join(x[1:] for x in SUFFIXES)}")


def check_quality(quality: int | None, suffix: str | None) -> None:
    """Refuse a quality that a file with this suffix cannot be given."""
    if suffix in FORMATS:
        FORMATS[suffix].options_for(quality)
    elif quality is not None:
        raise InputError("a quality is for pictures that are written as JPEG or WebP")


@contextlib.contextmanager
def opened(target: Destination) -> Iterator[BinaryIO]:
    """A seekable file to write to. What is written reaches the target only if all of it is made."""
    if isinstance(target, str | os.PathLike):
        with atomic_write(Path(target)) as file:
            yield file
        return
    if isinstance(target, io.TextIOBase) or not hasattr(target, "write"):
        raise InputError(f"a result is saved to a path or to a file in binary mode, not to {type(target).__name__}")
    yield (whole := io.BytesIO())
    rest = whole.getbuffer()
    try:
        while rest:  # An unbuffered file may take only a part.
            rest = rest[target.write(rest) or len(rest) :]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {name_of(target)}: {error}") from error


def write_outputs(outputs: Mapping[str, Array], file: BinaryIO) -> None:
    """Write a .npz with an array for each blob. `np.savez` won't do: it takes a blob called `file` for its argument."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
