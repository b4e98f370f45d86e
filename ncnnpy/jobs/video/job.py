"""Frames through a model, as a pipeline.

    decoder's threads -> reading thread -> workers -> ordering thread -> encoder's threads

A worker fits a frame to the model, waits for the device, draws, and makes the new frame. All of them run at once, and
the queues between them are bounded, so a long video takes no more memory than a short one.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import av

from ncnnpy.errors import Error
from ncnnpy.jobs.local import USUAL_THREADS, LocalWorkers
from ncnnpy.jobs.video import conversion
from ncnnpy.jobs.video.source import Frame, Source
from ncnnpy.jobs.video.stages import in_thread
from ncnnpy.jobs.video.targets import IntoVideo, Target
from ncnnpy.jobs.work import Outcome, ahead
from ncnnpy.tasks.result import Result, table_of
from ncnnpy.tasks.task import ClipState
from ncnnpy.tasks.task_runner import TaskRunner

DECODED_AHEAD = 8
"""Frames that wait for a worker."""
RUNS_AHEAD = 2
"""For each worker, so that it has the next at hand while an earlier one waits for its turn."""
BATCH_FRAMES, BATCH_PIXELS = 16, 1 << 25
"""The most in one run of a job that makes no pictures, on a GPU. They share the host's cost of starting it."""
BATCH_THREADS = 2
"""The workers of such a job. They do little outside the GIL, so more would only queue for it."""
TRANSCODING_THREADS = 4
"""The workers from video to video on a GPU. The encoder is the slowest stage, and more would take from its share."""

_HOSTS = ("cpu", "software")

Outcomes = Generator[tuple[dict[str, Any], Outcome], None, None]
_Done = tuple[Outcome, "av.VideoFrame | None"]
_Started = tuple[list[Frame], "Future[dict[int, _Done]] | None"]


@dataclass
class VideoJob:
    source: Source
    target: Target
    predictors: Sequence[TaskRunner]
    threads: int | None = None

    def run(self) -> Outcomes:
        """The keys that tell each frame, and its outcome."""
        # Only the main thread hears Ctrl-C, and an encoder may not return for seconds.
        return (
            in_thread(self._run(), DECODED_AHEAD, "ncnnpy-encode")
            if isinstance(self.target, IntoVideo)
            else self._run()
        )

    def _run(self) -> Outcomes:
        target, tick = self.target, self.source.tick
        batch, threads = self._batch_and_threads()
        workers = LocalWorkers(self.predictors, self.threads or threads)
        frames = in_thread(self.source.frames(), DECODED_AHEAD, "ncnnpy-decode")
        with target.opened(), contextlib.closing(frames), contextlib.closing(workers):
            is_recurrent = self.predictors[0].wiring is not None
            started = self._in_order(frames, workers) if is_recurrent else self._started(frames, batch, workers)
            for group, work in ahead(started, RUNS_AHEAD * workers.size):
                done = work.result() if work else {}
                for frame in group:
                    time = frame.time * tick.numerator / tick.denominator
                    keys = {"input": frame.item.name, "frame": frame.number, "time": time}
                    outcome, made = done.get(frame.number) or (Outcome(), None)
                    if target.needs_every_frame and (error := outcome.answer.get("error")):
                        raise Error(f"{frame.item.name}, frame {frame.number}: {error}")
                    if outcome.answer:
                        target.add(frame, {**keys, **outcome.answer}, made)
                    yield keys, outcome

    def _batch_and_threads(self) -> tuple[int, int]:
        first = self.source.first.content
        if isinstance(first, av.VideoFrame) and all(x.net.device.kind not in _HOSTS for x in self.predictors):
            if not self.target.needs_every_frame:
                return min(BATCH_FRAMES, BATCH_PIXELS // (first.width * first.height)) or 1, BATCH_THREADS
            if isinstance(self.target, IntoVideo):
                return 1, TRANSCODING_THREADS
        return 1, USUAL_THREADS

    def _started(self, frames: Iterator[Frame], batch: int, workers: LocalWorkers) -> Iterator[_Started]:
        while group := list(itertools.islice(frames, batch)):
            wanted = [frame for frame in group if not self.target.is_finished(frame)]
            yield group, workers.pool.submit(self._work, workers, wanted) if wanted else None

    def _in_order(self, frames: Iterator[Frame], workers: LocalWorkers) -> Iterator[_Started]:
        """A model with state sees every frame, even one that an earlier run has finished. The workers only store."""
        call = self.target.call._replace(clip=ClipState())
        for frame in frames:
            try:
                result = self.predictors[0].predict(conversion.shown(frame, self.target.takes_planes), call)
            except Error as error:  # All later frames would lack this one.
                raise Error(f"{frame.item.name}, frame {frame.number}: {error}") from error
            is_finished = self.target.is_finished(frame)
            yield [frame], None if is_finished else workers.pool.submit(self._prepared, [frame], [result])

    def _prepared(self, frames: Sequence[Frame], results: Sequence[Result]) -> dict[int, _Done]:
        return {
            frame.number: (Outcome(result.to_json(), table_of(result)), self.target.prepare(frame, result))
            for frame, result in zip(frames, results, strict=True)
        }

    def _work(self, workers: LocalWorkers, frames: Sequence[Frame]) -> dict[int, _Done]:
        try:
            return self._prepared(frames, self._results(workers, frames))
        except Error as error:
            if len(frames) == 1:
                return {frames[0].number: (Outcome({"error": str(error)}), None)}
        # One frame's failure is not its neighbours'.
        return {number: done for frame in frames for number, done in self._work(workers, [frame]).items()}

    def _results(self, workers: LocalWorkers, frames: Sequence[Frame]) -> list[Result]:
        if betweens := [frame.between for frame in frames if frame.between]:
            with workers.seat() as predictor:
                return [predictor.interpolator().between(*between) for between in betweens]
        pictures = [conversion.shown(frame, self.target.takes_planes) for frame in frames]
        with workers.seat() as predictor:
            return predictor.predict_all(pictures, self.target.call)
