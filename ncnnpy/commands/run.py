"""`ncnnpy run`: pictures or arrays through a model."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ncnnpy.commands import options, terminal
from ncnnpy.commands.progress import TileBar
from ncnnpy.errors import Error, InputError
from ncnnpy.tasks.card import card_path
from ncnnpy.tasks.locating import find_param
from ncnnpy.tasks.saving import SUFFIXES, Destination
from ncnnpy.tasks.settings import HeadName, TaskName, parse_bytes, plain
from ncnnpy.zoo.catalog import locate

if TYPE_CHECKING:
    from ncnnpy.tasks.predictor import Predictor
    from ncnnpy.tasks.result import Result

# In a folder, these tasks' results are stored as pictures, and the others' as arrays.
DRAWN = {task.value for task in (TaskName.DETECT, TaskName.SEGMENT, TaskName.POSE, TaskName.OBB, TaskName.IMAGE)}


@dataclass(frozen=True)
class Job:
    """One run: a file, or a file for each of the model's inputs."""

    name: str
    source: Path | dict[str, Path]

    @property
    def files(self) -> list[Path]:
        return [self.source] if isinstance(self.source, Path) else list(self.source.values())


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.size
@options.fit
@options.pixel
@options.mean
@options.norm
@options.setting("task", "TASK", f"What the outputs mean: {', '.join(task.value for task in TaskName)}.")
@click.option("--labels", metavar="FILE|coco|imagenet", help="Class names or characters, one a line.")
@options.blob
@options.setting("conf", "SCORE", "Keep boxes that score above this.")
@options.setting("iou", "SHARE", "Drop a box that overlaps a better one by more than this.")
@options.setting("head", "HEAD", f"The layout of the boxes: {', '.join(head.value for head in HeadName)}.")
@options.setting("anchors", "W,H,...", "The anchors of a YOLOv5 head that does not apply them itself.")
@options.setting("keypoints", "N[,2|3]", "The keypoints of a pose, and the values of each.")
@options.setting("range", "BLACK,WHITE|own", "The output values that become black and white.")
@options.setting("scale", "FACTOR", "Resample the resulting picture to this many times the input's size.")
@options.setting("tile", "N", "Work in tiles of up to N pixels a side, plus their overlap.")
@options.parsed("memory", "BYTES", "Use at most this much device memory, as in 256M.", parse_bytes)
@options.device
@options.precision
@options.keep_fp32
@click.option("-o", "--output", metavar="PATH", help="Write a picture, a .npz of the raw outputs, or a folder of them.")
@click.option(
    "--format",
    "extension",
    type=click.Choice([suffix[1:] for suffix in SUFFIXES], case_sensitive=False),
    help="The format of the files in that folder.",
)
@click.option("--save-card", is_flag=True, help="Write the settings into the model's card, for next time.")
@options.as_json
def run(
    model: str,
    inputs: tuple[str, ...],
    output: str | None,
    extension: str | None,
    save_card: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run a model on pictures or arrays.

    MODEL is a .param file, its .bin, their folder, or the name of a pulled model. INPUT is a picture, a .npy or a
    .npz; a model with several inputs takes NAME=FILE for each. Settings that no flag gives come from the model's card,
    then from an Ultralytics metadata.yaml, then from its graph.
    """
    from ncnnpy.tasks.predictor import Predictor

    param, jobs, bar = find_param(locate(model)), jobs_of(inputs), TileBar()
    started = time.perf_counter()
    predictor = Predictor(param, note=terminal.note, progress=bar, **{key: plain(flags[key]) for key in flags})
    load_seconds = time.perf_counter() - started
    options.mention_fallback(predictor.net)

    destination = None
    if output is not None:
        labels = predictor._choices.given.labels
        read = [param, card_path(param), *(file for job in jobs for file in job.files)]
        read += [labels.file] if labels and labels.file else []
        destination = Destination.of(output, extension and f".{extension}", [job.files[0] for job in jobs], read)

    done = 0
    for job in jobs:
        try:
            with bar:
                result = _do(job, predictor, destination)
        except Error as error:
            _print_failure(job, error, as_json)
            continue
        _print_result(job, result, as_json, with_heading=len(jobs) > 1)
        done += 1

    if done:
        if save_card:
            terminal.note(f"wrote {predictor.save_card()}")
        ready, ran = load_seconds + predictor._subject.plan_seconds, predictor._subject.run_seconds
        verb = "ran" if done == 1 else f"ran {done} inputs"
        where = options.where(predictor.net)
        terminal.note(f"{where}: ready in {terminal.duration(ready)}, {verb} in {terminal.duration(ran)}")
    if done < len(jobs):
        raise click.exceptions.Exit(1)


def jobs_of(inputs: Sequence[str]) -> list[Job]:
    """A job for each file, or a single one for all the NAME=FILE."""
    pairs = [text.split("=", 1) for text in inputs if "=" in text and not Path(text).exists()]
    if not pairs:
        return [Job(text, Path(text)) for text in inputs]
    named = {name: Path(file).expanduser() for name, file in pairs}
    if len(named) != len(inputs):
        raise InputError(f"{'='.join(pairs[0])} is no file; as NAME=FILE, it needs every input in that form, once each")
    return [Job(" ".join(inputs), named)]


def _do(job: Job, predictor: Predictor, destination: Destination | None) -> Result:
    result = predictor._predict(job.source, keep_outputs=destination is not None and destination.suffix == ".npz")
    if destination:
        result.save(destination.file_for(job.files[0], ".png" if result.task in DRAWN else ".npz"))
    elif result.task == TaskName.IMAGE.value:
        predictor._choices.remark("no picture is stored without -o FILE.png")
    return result


def _print_result(job: Job, result: Result, as_json: bool, with_heading: bool) -> None:
    if as_json:
        terminal.print_json({"input": job.name, **result.to_json()})
        return
    if with_heading:
        terminal.say(f"{job.name}:")
    terminal.print_table(result._rows())


def _print_failure(job: Job, error: Error, as_json: bool) -> None:
    # The engine's errors name a layer or a blob, and know nothing of the file.
    names_a_file = any(str(file) in str(error) for file in job.files)
    terminal.complain(error if names_a_file else Error(f"{job.name}: {error}"))
    if as_json:
        terminal.print_json({"input": job.name, "error": str(error)})
