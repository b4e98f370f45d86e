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
from ncnnpy.jobs.video.retiming import Retimed
from ncnnpy.jobs.video.source import Source, Stills
from ncnnpy.jobs.video.targets import IntoFolder, IntoLines, IntoVideo, Target
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.writing import check_fits
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.result import picture_of
from ncnnpy.tasks.saving import check_quality
from ncnnpy.tasks.task_runner import TaskRunner


@dataclass
class VideoRequest:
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
        self._has_times = is_video(Path(self.items[0].name))
        if not (self._has_times or self.fps):
            raise InputError(f"to make {self._path} from pictures, give their rate with --fps, as in --fps 24")

    @contextlib.contextmanager
    def source(self) -> Iterator[Source]:
        if self.fps and not self._has_times:
            yield Stills(self.items, self.fps)
            return
        with contextlib.closing(Reader(self.items[0], keeps_sound=self.encoding is not None)) as reader:
            yield reader

    def paced(self, source: Source, predictors: Sequence[TaskRunner]) -> Source:
        """`source` at the rate of the result, which is another only if the model interpolates."""
        if len(predictors[0].net.inputs) == 1 or predictors[0].wiring:
            if self._has_times and self.fps:
                raise InputError(
                    "--fps is for pictures that become a video, and for models that interpolate frames: "
                    "with this one, the frames of a video keep their times"
                )
            return source
        if self.suffix == ".npz" or predictors[0].settings.given.task not in (None, TaskName.IMAGE):
            raise InputError("from a video, a model with several inputs gives only pictures: the frames in between")
        for predictor in predictors:
            predictor.interpolator().check_motion()
        if not self._has_times:
            return Retimed(Stills(self.items, source.rate / 2), source.rate, parts=2)
        return Retimed.of(source, self.fps, has_time_step=predictors[0].interpolator().pair.time is not None)

    def target(self, source: Source, predictor: TaskRunner) -> Target:
        if self.output is None:
            return Target()
        given = predictor.settings.given
        refuse_replacing([self._path], [*(Path(item.name) for item in self.items), *self.spec.files(given)])
        if self.encoding:
            check_writable(self._path)
            predictor.check_alpha(False, "a video")
            return IntoVideo(self._path, self.encoding, source, _blank(source, predictor))
        is_retimed = isinstance(source, Retimed)
        guesses = {**predictor.guesses(), **({"fps": str(self.fps)} if is_retimed else {})}
        fingerprint = self.spec.fingerprint(predictor.settings.stated, guesses)
        if not (self.destination and self.destination.is_folder):
            return IntoLines(Lines(self._path, fingerprint, self.items, self.overwrite, self.keep_existing))
        gives_arrays = not is_retimed and predictor.picture_task().name in (TaskName.RAW, TaskName.EMBED)
        suffix = self.suffix or (".npz" if gives_arrays else ".png")
        record = Record(self._path, fingerprint)
        folder = IntoFolder(
            self._path, suffix, self.spec.quality, self.items[0], record, self.overwrite, self.keep_existing
        )
        check_writable(folder.file(0))
        self._spare_originals(folder)
        if suffix in FORMATS:
            predictor.check_alpha(FORMATS[suffix].alpha, str(folder.file(0)))
            check_fits(_blank(source, predictor), FORMATS[suffix], str(folder.file(0)))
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


def _blank(source: Source, predictor: TaskRunner) -> Picture:
    """A picture with the size and the depth of the first frame's result."""
    first = conversion.shown(source.first, as_planes=not isinstance(source, Retimed))
    if isinstance(source, Retimed):
        return picture_of(predictor.interpolator().between(first, first, 0))
    return predictor.picture_task().blank(first)
