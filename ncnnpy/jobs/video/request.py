"""What the flags ask of a video job, checked before any work, and the source and the target that do it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.files import check_writable
from ncnnpy.jobs.inputs import Item, is_folder, is_video
from ncnnpy.jobs.outputs import LINES, Destination, refuse_original, refuse_replacing
from ncnnpy.jobs.pipes import PIPE
from ncnnpy.jobs.resume.lines import Lines
from ncnnpy.jobs.resume.record import Record
from ncnnpy.jobs.search import Search
from ncnnpy.jobs.spec import JobSpec
from ncnnpy.jobs.video import conversion
from ncnnpy.jobs.video.encoders import CONTAINERS, Encoding
from ncnnpy.jobs.video.reader import Reader
from ncnnpy.jobs.video.source import Source, Stills
from ncnnpy.jobs.video.targets import IntoFolder, IntoLines, IntoVideo, Target
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.writing import check_fits
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.saving import check_quality
from ncnnpy.tasks.task_runner import TaskRunner


@dataclass
class Request:
    spec: JobSpec
    items: Sequence[Item]
    """One video, or pictures."""
    output: str | None
    suffix: str | None
    codec: str | None
    crf: float | None
    fps: Fraction | None
    overwrite: bool
    keep_existing: bool

    def __post_init__(self) -> None:
        self._path = Path(self.output or "")
        self.encoding: Encoding | None = None
        self.destination: Destination | None = None
        extension = self._path.suffix.lower()
        is_file = extension and not (is_folder(self._path) or (self.output or "").endswith(("/", os.sep)))
        if self.output == PIPE or (is_file and extension not in (*CONTAINERS, LINES)):
            raise InputError(
                f"cannot write {self.output}: for a video, name a folder, a {LINES} or one of {', '.join(CONTAINERS)}"
            )
        if is_file and extension in CONTAINERS:
            if self.suffix:
                raise InputError(f"--format is for a folder: {self._path} has the format of its extension")
            self.encoding = Encoding.of(self._path, self.codec, self.crf)
        elif self.output:
            self.destination = Destination.of(self.output, self.suffix, self.items)
        elif self.suffix:
            raise InputError("--format is for the frames in a folder: name one with -o")
        check_quality(self.spec.quality, self.suffix)
        self._refuse_wrong_rate()

    def _refuse_wrong_rate(self) -> None:
        has_times = is_video(Path(self.items[0].name))
        if has_times and self.fps:
            raise InputError("--fps is for pictures that become a video: the frames of a video keep their times")
        if not (has_times or self.fps):
            raise InputError(f"to make {self._path} from pictures, give their rate with --fps, as in --fps 24")

    @contextlib.contextmanager
    def source(self) -> Iterator[Source]:
        if self.fps:
            yield Stills(self.items, self.fps)
            return
        with contextlib.closing(Reader(self.items[0], keeps_sound=self.encoding is not None)) as reader:
            yield reader

    def target(self, source: Source, predictor: TaskRunner) -> Target:
        if self.output is None:
            return Target()
        given = predictor.settings.given
        refuse_replacing([self._path], [*(Path(item.name) for item in self.items), *self.spec.files(given)])
        if self.encoding:
            check_writable(self._path)
            blank = predictor.picture_task().blank(conversion.shown(source.first))
            return IntoVideo(self._path, self.encoding, source, blank)
        fingerprint = self.spec.fingerprint(predictor.settings.stated, predictor.guesses())
        if not (self.destination and self.destination.is_folder):
            return IntoLines(Lines(self._path, fingerprint, self.items, self.overwrite, self.keep_existing))
        task = predictor.picture_task()
        suffix = self.suffix or (".npz" if task.name in (TaskName.RAW, TaskName.EMBED) else ".png")
        record = Record(self._path, fingerprint)
        folder = IntoFolder(
            self._path, suffix, self.spec.quality, self.items[0], record, self.overwrite, self.keep_existing
        )
        check_writable(folder.file(0))
        self._spare_originals(folder)
        if suffix in FORMATS:
            check_fits(task.blank(conversion.shown(source.first)), FORMATS[suffix], str(folder.file(0)))
        return folder

    def _spare_originals(self, folder: IntoFolder) -> None:
        """Beside the video, a file with a frame's name may be a user's own still."""
        search = Search()
        search.add_home(Path(folder.item.name))
        if self.keep_existing or not search.covers(self._path):
            return
        for file in sorted(self._path.glob(f"*-*{folder.suffix}")):
            number = file.stem.rpartition("-")[2]
            if number.isdecimal() and file == folder.file(int(number)) and not folder.record.is_own(file):
                refuse_original(file)
