"""Where the results for frames go: nowhere but the terminal, into JSON lines, a folder, or a video."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from ncnnpy import ffmpeg
from ncnnpy.files import atomic_write, digest_of, sweep, withheld, writing
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.resume.lines import Lines
from ncnnpy.jobs.resume.record import Record
from ncnnpy.jobs.video import conversion
from ncnnpy.jobs.video.colours import Tags
from ncnnpy.jobs.video.conversion import Look
from ncnnpy.jobs.video.encoders import Encoding
from ncnnpy.jobs.video.source import Frame, Source
from ncnnpy.jobs.video.writer import Writer
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.result import Result, picture_of
from ncnnpy.tasks.task import CallOptions


class Target:
    """This one stores nothing."""

    takes_planes = True
    """Whether the pictures may be YUV. Marks on those have the coarse colours of video."""
    needs_every_frame = False
    call = CallOptions(outputs=False)
    strangers: Sequence[Path] = ()
    """The files that were replaced though no job had written them."""

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        yield

    def is_finished(self, frame: Frame) -> bool:
        return False

    def prepare(self, frame: Frame, result: Result) -> av.VideoFrame | None:
        """The part of the work that any thread may do, in any order."""
        return None

    def add(self, frame: Frame, entry: dict[str, Any], made: av.VideoFrame | None) -> None:
        """The rest, in the order of the frames."""


@dataclass
class IntoLines(Target):
    lines: Lines

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with self.lines:
            yield

    def is_finished(self, frame: Frame) -> bool:
        return self.lines.is_finished(frame.item, frame.number)

    def add(self, frame: Frame, entry: dict[str, Any], made: av.VideoFrame | None) -> None:
        self.lines.add(frame.item, entry)


@dataclass
class IntoFolder(Target):
    """A file for each frame, such as `clip-000000.png`. It resumes as a folder of pictures does."""

    folder: Path
    suffix: str
    quality: int | None
    item: Item
    record: Record
    overwrite: bool
    keep_existing: bool

    takes_planes = False
    needs_every_frame = True

    def __post_init__(self) -> None:
        self._stamp = self.record.stamp(self.item)
        self._count = 0
        self.call = CallOptions(outputs=self.suffix == ".npz")
        self.strangers: list[Path] = []

    def file(self, number: int) -> Path:
        return self.folder / self.item.mirrored(f"-{number:06}{self.suffix}")

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with contextlib.closing(self.record):
            try:
                yield
            finally:
                sweep(map(self.file, range(self._count)))

    def is_finished(self, frame: Frame) -> bool:
        self._count = frame.number + 1
        if not os.path.isfile(file := self.file(frame.number)):  # noqa: PTH113 (this never raises)
            return False
        if self.keep_existing:
            return True
        if not self.record.has_named(file):
            self.strangers.append(file)
        return not self.overwrite and self.record.is_finished(file, self.item, self._stamp)

    def prepare(self, frame: Frame, result: Result) -> None:
        with withheld() as drafts:
            result.save(file := self.file(frame.number), quality=self.quality)
        for draft in drafts:
            with writing(file):
                self.record.publish(draft, file, digest_of(draft.file), self._stamp)


class IntoVideo(Target):
    needs_every_frame = True

    def __init__(self, path: Path, encoding: Encoding, source: Source, blank: Picture) -> None:
        """`blank` has the size and the depth that the first frame's result will have."""
        size = blank.size
        self._path, self._encoding, self._source, self._size = path, encoding, source, size
        content, display = source.first.content, source.first.display.kept
        stored = Size(*size[::-1]) if display.degrees % 180 else size
        form = encoding.pixel_format(stored, blank.is_deep)
        tags = Tags.after(content if isinstance(content, av.VideoFrame) else None, form)
        self._look = Look(stored, form.name, tags, display)
        self._has_10_bits = form.components[0].bits > 8
        self._said: set[str] = set()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        sweep([self._path])
        with atomic_write(self._path) as file:
            self._writer = Writer(file, self._path, self._encoding, self._look, self._source)
            with contextlib.closing(self._writer):
                yield
                self._writer.finish()

    def prepare(self, frame: Frame, result: Result) -> av.VideoFrame:
        picture = picture_of(result)
        if picture.size != self._size:
            self._say(f"has frames of {self._size}, so those of {picture.size} are stretched to that")
        if picture.is_deep and not self._has_10_bits:
            self._say(f"loses the depth beyond 8 bits: it is {self._look.format}")
        if picture.is_transparent:
            self._say("loses the transparency; a folder of frames keeps it")
        if picture.icc:
            self._say("loses the ICC profile")
        with ffmpeg.blaming(f"cannot convert it to {self._look.format}"):
            return conversion.as_frame(picture, frame, self._look)

    def add(self, frame: Frame, entry: dict[str, Any], made: av.VideoFrame | None) -> None:
        assert made is not None
        self._writer.write(made, frame)

    def _say(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            warnings.warn(f"{self._path} {news}", stacklevel=2)
