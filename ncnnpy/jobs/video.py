"""A job of one video: its frames go through the workers, and come back in order as a video or as JSON lines."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from ncnnpy.errors import Error, InputError
from ncnnpy.files import atomic_write, sweep
from ncnnpy.jobs import video_io
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.local import LocalWorkers
from ncnnpy.jobs.outputs import LINES, refuse_replacing
from ncnnpy.jobs.resume.lines import Lines
from ncnnpy.jobs.spec import JobSpec
from ncnnpy.jobs.work import Outcome, ahead
from ncnnpy.tasks.result import picture_of, table_of
from ncnnpy.tasks.task_runner import TaskRunner

Outcomes = Generator[tuple[dict[str, Any], Outcome], None, None]


class _Step(NamedTuple):
    """A frame under way, with the sound that came before it."""

    keys: dict[str, Any]
    frame: av.VideoFrame
    work: Future[tuple[Outcome, av.VideoFrame | None]] | None
    sound: list[av.Packet[Any]]


class VideoJob:
    def __init__(
        self, spec: JobSpec, predictor: TaskRunner, name: str, output: str | None, overwrite: bool, keep_existing: bool
    ) -> None:
        self._keep_existing = keep_existing
        self._name, self._source, self._overwrite = name, Path(name), overwrite
        self._target = None if output is None else Path(output)
        given = predictor.settings.given
        self._fingerprint = spec.fingerprint(given)
        if self._target:
            if self._target.suffix.lower() not in (*video_io.FORMATS, LINES):
                raise InputError(
                    f"cannot write {output}: for a video, name a {LINES} or one of {', '.join(video_io.FORMATS)}"
                )
            refuse_replacing([self._target], [self._source, *spec.files(given)])
        self._draws = self._target is not None and self._target.suffix.lower() != LINES
        self._sound: list[av.Packet[Any]] = []
        with video_io.open_video(self._source) as source:
            self.frame_count = source.streams.video[0].frames or None
            """None if the container does not say."""

    def run(self, workers: LocalWorkers) -> Outcomes:
        """The keys that tell each frame, and its outcome."""
        if self._target:
            sweep([self._target])
        with video_io.open_video(self._source) as source, contextlib.closing(workers):
            if self._target is None:
                yield from ((step.keys, _outcome(step)) for step in self._steps(source, workers))
            elif self._draws:
                yield from self._into_video(source, workers, self._target)
            else:
                yield from self._into_lines(source, workers, self._target)

    def _into_video(self, source: InputContainer, workers: LocalWorkers, path: Path) -> Outcomes:
        with (
            atomic_write(path) as file,
            video_io.blaming(f"cannot write {path}"),
            contextlib.closing(video_io.Writer(file, path, source)) as writer,
        ):
            for step in self._steps(source, workers):
                assert step.work is not None
                outcome, made = step.work.result()
                if made is None:
                    raise Error(f"{self._name}, frame {step.keys['frame']}: {outcome.answer['error']}")
                for packet in step.sound:
                    writer.copy(packet)
                writer.encode(made, step.frame)
                yield step.keys, outcome
            for packet in self._sound:
                writer.copy(packet)
            writer.finish()

    def _into_lines(self, source: InputContainer, workers: LocalWorkers, path: Path) -> Outcomes:
        item = Item(self._name)
        with Lines(path, self._fingerprint, [item], self._overwrite, self._keep_existing) as lines:
            for step in self._steps(source, workers, lambda index: lines.is_finished(item, index)):
                outcome = _outcome(step)
                if step.work:
                    lines.add(item, {**step.keys, **outcome.answer})
                yield step.keys, outcome

    def _steps(
        self, source: InputContainer, workers: LocalWorkers, is_finished: Callable[[int], bool] = lambda index: False
    ) -> Iterator[_Step]:
        def started() -> Iterator[_Step]:
            indices = itertools.count()
            for part in video_io.frames_and_sound(source, self._source):
                if isinstance(part, av.Packet):
                    self._sound.append(part)
                    continue
                keys = {"input": self._name, "frame": (index := next(indices)), "time": part.time}
                work = None if is_finished(index) else workers.pool.submit(self._work, workers, part)
                sound, self._sound = self._sound, []
                yield _Step(keys, part, work, sound)

        return ahead(started(), 2 * workers.size)

    def _work(self, workers: LocalWorkers, frame: av.VideoFrame) -> tuple[Outcome, av.VideoFrame | None]:
        try:
            with workers.seat() as predictor:
                result = predictor.predict(video_io.upright(frame))
            made = video_io.like(frame, picture_of(result).colour) if self._draws else None
        except Error as error:
            return Outcome({"error": str(error)}), None
        return Outcome(result.to_json(), table_of(result)), made


def _outcome(step: _Step) -> Outcome:
    return step.work.result()[0] if step.work else Outcome()
