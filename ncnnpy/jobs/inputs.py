"""From what is typed to the inputs of a job: files, folders, patterns, or NAME=FILE for each of a model's inputs."""

from __future__ import annotations

import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ncnnpy.errors import InputError

ARRAY_SUFFIXES = (".npy", ".npz")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".flv", ".wmv")
# Pillow recognises these, but they hold no picture that it can read by itself.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}


@dataclass(frozen=True, slots=True)
class Item:
    """One run of the model. A job holds all of its items, so they are small."""

    name: str
    """The path as it was given or found."""
    depth: int = 1
    """How many of the path's last parts an output folder mirrors."""
    blobs: dict[str, Path] | None = None
    """A file for each of the model's inputs, if they were named."""

    @property
    def source(self) -> Path | dict[str, Path]:
        return self.blobs or Path(self.name)

    @property
    def files(self) -> list[Path]:
        return list(self.blobs.values()) if self.blobs else [Path(self.name)]

    @property
    def is_picture(self) -> bool:
        return all(file.suffix.lower() not in ARRAY_SUFFIXES for file in self.files)

    def mirrored(self, suffix: str) -> str:
        """The name of its output within a folder."""
        *folders, last = self.files[0].absolute().parts[-self.depth :]
        return "/".join([*folders, Path(last).stem + suffix])


def typed_items(inputs: Sequence[str]) -> list[Item]:
    """An item for each text, or a single one for all the NAME=FILE."""
    pairs = [text.split("=", 1) for text in inputs if "=" in text and not (Path(text).exists() or _is_pattern(text))]
    if not pairs:
        return [Item(text) for text in inputs]
    named = {name: Path(file).expanduser() for name, file in pairs}
    if len(named) != len(inputs):
        raise InputError(f"{'='.join(pairs[0])} is no file; as NAME=FILE, it needs every input in that form, once each")
    return [Item(" ".join(inputs), blobs=named)]


def find_items(inputs: Sequence[str], recursive: bool = False, output: Path | None = None) -> list[Item]:
    """The typed items, with folders and patterns replaced by their pictures. Those below `output` are left out."""
    several_folders = sum(Path(text).is_dir() for text in inputs) > 1
    items: list[Item] = []
    for item in typed_items(inputs):
        path = Path(item.name)
        if item.blobs or not (path.is_dir() or _is_pattern(item.name)):
            items.append(item)
            continue
        if path.is_dir():
            root, found = path, _walk(path, recursive)
            lack = f"the folder {path} holds no pictures" + (
                "" if recursive else ": for its subfolders, add --recursive"
            )
        else:
            root = Path(*itertools.takewhile(lambda part: not _is_pattern(part), path.parts))
            found, lack = _matches(item.name), f"no picture matches {item.name}"
        above = len(root.parts) - (several_folders and path.is_dir() and root.name not in ("", ".."))
        own_output = _below(output, root)
        count = len(items)
        items += (
            Item(str(file), len(file.parts) - above)
            for file in found
            if not (own_output and file.is_relative_to(own_output))
        )
        if len(items) == count:
            raise InputError(lack)
    return items


def file_identity(path: Path | str) -> int | None:
    """What all the names of one file share, through links and on case-blind disks."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino << 64 | status.st_dev


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text and not Path(text).exists()


def _below(output: Path | None, root: Path) -> Path | None:
    """The output folder as a search from `root` would meet it. A rerun must not take results for inputs."""
    if output is None or root.resolve() not in output.resolve().parents:
        return None
    return root / output.resolve().relative_to(root.resolve())


def _walk(folder: Path, recursive: bool) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if recursive and not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in _picture_suffixes())


def _matches(pattern: str) -> Iterator[Path]:
    """The pictures that match, or the arrays if the pattern asks for those."""
    wanted = ARRAY_SUFFIXES if pattern.lower().endswith(ARRAY_SUFFIXES) else _picture_suffixes()
    files = map(Path, sorted(glob.iglob(pattern, recursive=True)))  # noqa: PTH207 (Path.glob takes no whole paths)
    return (file for file in files if file.suffix.lower() in wanted and not file.is_dir())


@cache
def _picture_suffixes() -> frozenset[str]:
    from PIL import Image

    known = Image.registered_extensions()
    return frozenset(suffix for suffix, form in known.items() if form in Image.OPEN and form not in _NOT_PICTURES)
