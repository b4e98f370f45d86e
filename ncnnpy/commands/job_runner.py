"""Running the job that the flags of `ncnnpy run` describe, and reporting on it. `run.py` declares those flags."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import ClassVar

from ncnnpy.commands.common import blas, options, terminal
from ncnnpy.commands.common.progress import TileBar
from ncnnpy.commands.common.report import RunReport
from ncnnpy.errors import InputError
from ncnnpy.extras import needing
from ncnnpy.jobs import pipes
from ncnnpy.jobs.folder import FileJob, Workforce
from ncnnpy.jobs.inputs import Item, in_frame_order, is_video
from ncnnpy.jobs.local import USUAL_THREADS, LocalWorkers, once
from ncnnpy.jobs.outputs import Destination
from ncnnpy.jobs.search import Search, listed
from ncnnpy.jobs.spec import JobSpec
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.saving import check_quality
from ncnnpy.tasks.task_runner import TaskRunner


@dataclass
class JobRunner:
    spec: JobSpec
    output: str | None
    extension: str | None
    codec: str | None
    crf: float | None
    fps: Fraction | None
    recursive: bool
    overwrite: bool
    keep_existing: bool
    threads: int | None
    scheduler: str | None
    save_card: bool
    as_json: bool

    FLAGS: ClassVar = (
        "output",
        "extension",
        "codec",
        "crf",
        "fps",
        "recursive",
        "overwrite",
        "keep_existing",
        "threads",
        "scheduler",
        "save_card",
        "as_json",
    )
    """The flags that are not the model's."""

    def __post_init__(self) -> None:
        self._report = RunReport(self.as_json)
        self._predictors: list[TaskRunner] = []

    def on(self, inputs: Sequence[str]) -> bool:
        """Whether every input succeeded."""
        self._refuse_misfits(inputs)
        with contextlib.closing(self._report):
            if self._writes_video or any(is_video(Path(text)) for text in inputs):
                self._video(inputs)
            else:
                self._files(inputs)
        return not self._report.failed

    @property
    def _writes_video(self) -> bool:
        return self.output is not None and is_video(Path(self.output)) and not self.output.endswith(("/", os.sep))

    def _refuse_misfits(self, inputs: Sequence[str]) -> None:
        is_rate_idle = self.fps and not any(is_video(Path(text)) for text in inputs)
        if ((self.codec, self.crf) != (None, None) or is_rate_idle) and not self._writes_video:
            raise InputError("--codec, --crf and --fps are for writing a video: name one with -o, such as out.mp4")
        if self.overwrite and self.keep_existing:
            raise InputError("--overwrite and --keep-existing contradict each other: drop one")
        if pipes.PIPE in inputs and len(inputs) > 1:
            raise InputError("- reads one picture from stdin, so it must be the only input")
        if self.output == pipes.PIPE and self.as_json:
            raise InputError("-o - and --json would both write to stdout: drop one")
        if self.scheduler and pipes.PIPE in (*inputs, self.output):
            raise InputError("the workers of --scheduler cannot reach a pipe: use files on shared storage")
        if self.scheduler and (self.save_card or self.threads):
            raise InputError("--save-card and --threads are for a run on this machine, without --scheduler")

    def _files(self, inputs: Sequence[str]) -> None:
        output, suffix, is_piped = self.output, self.extension and f".{self.extension}", pipes.PIPE in inputs
        with contextlib.ExitStack() as stack:
            search = Search(self.recursive, Path(output) if output else None)
            items = [stack.enter_context(pipes.from_stdin())] if is_piped else self._found(search, inputs)
            bar = stack.enter_context(TileBar())
            if len(inputs) == 2 and [item.name for item in items if item.is_picture] == list(inputs):
                items = self._paired(items)
            if output == pipes.PIPE:
                if len(items) > 1:
                    raise InputError(f"-o - writes one picture to stdout, but there are {len(items)} inputs")
                output = str(stack.enter_context(pipes.to_stdout(suffix or ".png")))
            destination = None if output is None else Destination.of(output, suffix, items)
            check_quality(self.spec.quality, destination.suffix if destination else None)

            if len(items) == 1 and not (self.scheduler or (destination and destination.resumes)):
                items = [items[0].read_ahead()]  # Another thread is still opening the device.
            if not self._predictors:
                self._load(bar if len(items) == 1 else None)
            job = FileJob(
                self.spec, self._predictors[0], items, search, destination, self.overwrite, self.keep_existing
            )
            self._tell(search)
            if destination is None and job.task_for(items[0]) is TaskName.IMAGE:
                self._predictors[0].settings.remark("no picture is stored without -o FILE.png")
            were_typed = [item.name for item in items[: len(inputs) + 1]] == list(inputs) or len(items) == 1
            self._report.begin("inputs", len(job.items), self.output != pipes.PIPE and (were_typed or output is None))
            for item, outcome in stack.enter_context(contextlib.closing(job.run(self._hire))):
                keys = {"input": item.name}
                if not outcome.answer and (task := job.task_for(item)):
                    keys["task"] = task.value
                if is_piped:
                    self._report.add("stdin", {"input": pipes.PIPE}, pipes.without_path(outcome, item))
                else:
                    self._report.add(item.name, keys, outcome)
        self._name_replaced(job.strangers)
        self._sum_up("input", into_folder=destination is not None and destination.is_folder)

    def _paired(self, items: list[Item]) -> list[Item]:
        """Two typed pictures are one input for a model that makes a picture out of two."""
        self._load(None)
        predictor = self._predictors[0]
        if len(predictor.net.inputs) == 1 or predictor.wiring:
            return items
        if not (interpolator := predictor.named_pictures.interpolator):
            return items
        files = dict(zip(interpolator.pair.frames, (Path(item.name) for item in items), strict=True))
        return [Item(" ".join(item.name for item in items), blobs=files)]

    def _found(self, search: Search, inputs: Sequence[str]) -> list[Item]:
        try:
            return search.items(inputs)
        finally:
            self._tell(search)
            for failure in search.failures:
                self._report.fail(failure)

    def _tell(self, search: Search) -> None:
        for note in search.take_notes():
            self._report.note(note)

    def _video(self, inputs: Sequence[str]) -> None:
        has_video = any(is_video(Path(text)) for text in inputs)
        if (has_video and len(inputs) > 1) or self.scheduler or pipes.PIPE in inputs:
            raise InputError("a video runs by itself: with no other input, no pipe and no --scheduler")
        with needing("video", "a video"):
            from ncnnpy.jobs.video.job import VideoJob
            from ncnnpy.jobs.video.request import VideoRequest

        items = [Item(inputs[0])] if has_video else self._frames(inputs)
        suffix, how = self.extension and f".{self.extension}", (self.codec, self.crf, self.fps)
        request = VideoRequest(self.spec, items, self.output, suffix, *how, self.overwrite, self.keep_existing)
        if self.keep_existing and self._writes_video and os.path.isfile(self.output or ""):  # noqa: PTH113
            self._report.note(f"kept {self.output}, which was there before")
            return
        with request.source() as original:
            self._load(None)
            source = request.paced(original, self._predictors)
            target = request.target(source, self._predictors[0])
            self._report.begin("frames", source.count, tables=self.output is None)
            with contextlib.closing(VideoJob(source, target, self._predictors, self.threads).run()) as outcomes:
                for keys, outcome in outcomes:
                    self._report.add(f"{keys['input']}, frame {keys['frame']}", keys, outcome)
        self._name_replaced(target.strangers)
        self._sum_up("frame", into_folder=request.destination is not None and request.destination.is_folder)

    def _frames(self, inputs: Sequence[str]) -> list[Item]:
        """Pictures that were typed one by one keep that order."""
        items = self._found(Search(self.recursive), inputs)
        if self._report.failed or any(item.blobs or not item.is_picture for item in items):
            raise InputError(f"cannot write {self.output}: each of its frames must be a picture that can be read")
        return items if [item.name for item in items] == list(inputs) else in_frame_order(items)

    def _name_replaced(self, strangers: Sequence[Path]) -> None:
        if strangers:
            self._report.note(f"replaced {listed(strangers)}, which no job had made; --keep-existing prevents that")

    def _load(self, bar: TileBar | None) -> None:
        """A cluster's client loads the model too, on the CPU, to check the flags and to tell the task."""
        started, note = time.perf_counter(), once(self._report.note)
        devices = ["cpu"] if self.scheduler else self.spec.devices()
        self._predictors = [self.spec.load(device, note, bar) for device in devices]
        if any(predictor.net.device.id == "cpu" for predictor in self._predictors):
            blas.release()
        self._loaded_at = time.perf_counter()
        self._load_seconds = self._loaded_at - started
        options.mention_fallback(self._predictors[0].net)

    def _hire(self) -> Workforce:
        if not self.scheduler:
            return LocalWorkers(self._predictors, self.threads or USUAL_THREADS)
        with needing("cluster", "--scheduler"):
            from ncnnpy.jobs.cluster import Cluster

        settings = self._predictors[0].settings
        settings.state()
        return Cluster(self.scheduler, self.spec, settings.stated, self._report.note)

    def _sum_up(self, unit: str, into_folder: bool = False) -> None:
        report, first = self._report, self._predictors[0]
        if report.skipped:
            were, them = ("was", "it") if report.skipped == 1 else ("were", "them")
            why = "there before, and kept" if self.keep_existing else f"finished before; --overwrite makes {them} again"
            report.note(f"{_count(report.skipped, 'result' if self.keep_existing else unit)} {were} {why}")
        if not report.done:
            return
        if into_folder:
            report.note(f"wrote {_count(report.done, 'file')} into {self.output}")
        elif self.output not in (None, pipes.PIPE):
            report.note(f"wrote {self.output}")
        if self.save_card:
            report.note(f"wrote {first.save_card()}")
        where = self.scheduler or " and ".join(options.where(predictor.net) for predictor in self._predictors)
        if report.done == 1 and len(self._predictors) == 1 and not self.scheduler:
            ready = self._load_seconds + sum(each.runner.plan_seconds for each in first.chain)
            ran = sum(each.runner.run_seconds for each in first.chain)
            report.note(f"{where}: ready in {terminal.duration(ready)}, ran in {terminal.duration(ran)}")
            return
        seconds = time.perf_counter() - self._loaded_at
        failures = f"; {report.failed} failed" if report.failed else ""
        report.note(
            f"{where}: ready in {terminal.duration(self._load_seconds)}, ran {_count(report.done, unit)} in "
            f"{terminal.duration(seconds)}, {report.done / seconds:.1f} a second{failures}"
        )


def _count(number: int, unit: str) -> str:
    return f"{number} {unit}{'s' * (number != 1)}"
