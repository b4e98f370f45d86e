"""The evidence for what a model is, with a trial that leaves nothing out."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ncnnpy.errors import Error
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import read_picture
from ncnnpy.settings.card import about
from ncnnpy.settings.recipes import without_recipe
from ncnnpy.settings.settings import Settings, as_flags
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.registry import reader_for
from ncnnpy.tasks.result import table_of
from ncnnpy.tasks.task import CallOptions
from ncnnpy.tasks.task_runner import TaskRunner
from ncnnpy.tasks.trial.identify import identify
from ncnnpy.tasks.trial.verdict import Attempt


class Tried(NamedTuple):
    family: str
    settings: Settings
    score: float | None
    answer: str | None
    """The first line of the answer for the user's picture."""


class Identity(NamedTuple):
    evidence: dict[str, str]
    settings: Settings
    """Those that a run takes."""
    doubts: list[str]
    trial: list[Tried]
    """The best first."""


def examine(tasks: TaskRunner, path: Path | None) -> Identity:
    if len(tasks.net.inputs) > 1:
        return _of_several_inputs(tasks)
    picture, settings, card = read_picture(path) if path else None, tasks.settings, tasks.knowledge.card
    known = without_recipe(settings.given)
    tasks.picture_task()
    labels = settings.given.labels
    runner = tasks.runner.anew(Settings(labels=labels if labels and labels.file else None).over(known))
    trial = identify(runner, thorough=True)
    listed = about(card) if card else {}
    evidence = {
        "fingerprint": tasks.knowledge.fingerprint,
        "its own card": as_flags(settings.stated) or "none",
        "catalogue": ", ".join(listed[key] for key in ("description", "source", "license")) if card else "not in it",
        "outputs": str(runner.layout()),
        "family": trial.family,
    }
    ranked = sorted(trial.attempts, key=lambda attempt: -(attempt.score or 0))
    tried = [Tried(*attempt, _answer(runner, attempt, picture) if picture else None) for attempt in ranked]
    return Identity(evidence, settings.settled, list(settings.doubts), tried)


def _of_several_inputs(tasks: TaskRunner) -> Identity:
    """There is no trial for these, only the checks of a frame interpolator."""
    family, settings = "a model with several inputs, whose pixels no test picture can confirm", tasks.settings
    if interpolator := tasks.named_pictures.interpolator:
        interpolator.check_motion()
        family = f"{interpolator.pair.convention.name}, with{'' if interpolator.pair.time else 'out'} a time step"
    evidence = {
        "fingerprint": tasks.knowledge.fingerprint,
        "its own card": as_flags(settings.stated) or "none",
        "inputs": ", ".join(tasks.net.inputs),
        "family": family,
    }
    return Identity(evidence, settings.settled, list(settings.doubts), [])


def _answer(runner: ModelRunner, attempt: Attempt, picture: Picture) -> str:
    trying = runner.trying(attempt.settings)
    assert trying.settings.given.task
    try:
        [result] = reader_for(trying.settings.given.task, trying)(trying).run([picture], CallOptions())
    except Error as error:
        return str(error)
    first, *others = table_of(result)
    return " ".join(first) + (f", and {len(others)} more" if others else "")
