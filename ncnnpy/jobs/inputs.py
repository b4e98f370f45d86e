"""The inputs of a job: each is a file, or NAME=FILE for each of a model's inputs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import read_picture

ARRAY_SUFFIXES = (".npy", ".npz")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".asf", ".ogv", ".mxf", ".nut", ".dv"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".y4m", ".h264", ".h265", ".hevc"),
)
# Without the extra that reads these, a folder job still takes them, so that each one's error names the extra.
EXTRA_SUFFIXES = (".heic", ".heif", ".hif")


@dataclass(frozen=True, slots=True)
class Item:
    """One run of the model. A job holds all of its items, so they are small."""

    name: str
    """The path as it was given or found."""
    depth: int = 1
    """How many of the path's last parts an output folder mirrors."""
    blobs: dict[str, Path] | None = None
    """A file for each of the model's inputs, if they were named."""
    picture: Picture | None = field(default=None, compare=False)
    """What its file holds, if it is a job's only item and was read ahead."""

    @property
    def source(self) -> Path | dict[str, Path]:
        return self.blobs or Path(self.name)

    @property
    def files(self) -> list[Path]:
        return list(self.blobs.values()) if self.blobs else [Path(self.name)]

    @property
    def identity(self) -> int | None:
        """That of its file, if it has just one."""
        return None if self.blobs else file_identity(self.name)

    @property
    def is_picture(self) -> bool:
        names = map(str, self.blobs.values()) if self.blobs else [self.name]
        return not any(name.lower().endswith(ARRAY_SUFFIXES) for name in names)

    @property
    def pictures(self) -> list[str]:
        """The named inputs that get pictures."""
        return [blob for blob, file in (self.blobs or {}).items() if file.suffix.lower() not in ARRAY_SUFFIXES]

    def read_ahead(self) -> Item:
        """With its picture. A failure is met again in its turn, and reported then. A pipe is left unread."""
        with suppress(InputError, MemoryError):
            if self.is_picture and not self.blobs and os.path.isfile(self.name):  # noqa: PTH113 (this never raises)
                return replace(self, picture=read_picture(Path(self.name)))
        return self

    def mirrored(self, suffix: str) -> str:
        """The name of its output within a folder."""
        file = self.files[0]
        return "/".join([*file.parts[-self.depth : -1], file.stem + suffix])


def typed_items(inputs: Sequence[str]) -> list[Item]:
    """An item for each text, or a single one for all the NAME=FILE."""
    pairs = [text.split("=", 1) for text in inputs if "=" in text and not (os.path.lexists(text) or is_pattern(text))]
    if not pairs:
        return [Item(text) for text in inputs]
    named = {name: Path(file).expanduser() for name, file in pairs}
    if len(named) != len(inputs):
        raise InputError(f"{'='.join(pairs[0])} is no file; as NAME=FILE, it needs every input in that form, once each")
    return [Item(" ".join(inputs), blobs=named)]


def file_identity(path: Path | str) -> int | None:
    """What all the names of one file share, through links and on case-blind disks."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino << 64 | status.st_dev


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this bears a link that leads to itself."""
    return Path(os.path.realpath(path))


# These use `os.path`, which takes a name that is too long for one that is missing. Reading it then says why.


def is_folder(path: Path | str) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def is_pattern(text: str) -> bool:
    return glob.escape(text) != text and not os.path.lexists(text)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not is_folder(path)


def in_frame_order(items: Sequence[Item]) -> list[Item]:
    """By name, but with `9.png` before `10.png`."""
    return sorted(items, key=lambda item: [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", item.name)])
