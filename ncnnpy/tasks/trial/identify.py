"""The trial: each family that the graph suits runs with its usual settings, and the ones that clearly work are kept.

It never sees the user's pictures, so no picture's result depends on another.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ncnnpy.errors import DeviceError, Error
from ncnnpy.settings.recipes import beneath, differ_in_order, for_gray, has_recipe
from ncnnpy.settings.settings import Pixel, Settings, TaskName
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.registry import reader_for, readers_that_suit
from ncnnpy.tasks.task import PASS, Family, Task
from ncnnpy.tasks.trial.verdict import Attempt, Verdict

MARGIN = 0.03
"""By this much must a score beat that of likelier settings."""


def identify(runner: ModelRunner, thorough: bool = False) -> Verdict:
    """`thorough` goes on after settings that work, and tries even what nothing competes with."""
    given = runner.settings.given
    readers = [reader_for(given.task, runner)] if given.task else readers_that_suit(runner.layout())
    families = [_open_part(runner, reader) for reader in readers]
    is_open = sum(len(family.candidates) + family.has_guesses for family in families) > 1
    if has_recipe(given) and not is_open and not thorough:
        return Verdict(families[0].name, families[0].candidates[0], _size_doubts(runner))
    attempts: list[Attempt] = []
    try:
        for reader, family in zip(readers, families, strict=True):
            attempts += _attempts(runner, reader, family, thorough)
            if not thorough and _winner(attempts):
                break
    finally:
        if any(attempt.score is not None for attempt in attempts):
            runner.forget_plans()
    if winner := _winner(attempts):
        return _passed(winner, next(x for x in families if x.name == winner.family), attempts)
    first = max(families, key=lambda family: family.is_likelier)
    doubts = (_doubt(given, first, attempts),)
    return Verdict(first.name, first.fallback or first.candidates[0], doubts, attempts=tuple(attempts))


def _open_part(runner: ModelRunner, reader: type[Task]) -> Family:
    """The task's family, with candidates that hold only what no flag or card has settled."""
    given, family = runner.settings.given, reader(runner.trying(Settings())).family()

    def open_part(candidate: Settings) -> Settings:
        named = dataclasses.replace(candidate, task=candidate.task or reader.name)
        return beneath(for_gray(named) if runner.usual_pixels[runner.input] is Pixel.GRAY else named, given)

    candidates = list(dict.fromkeys(map(open_part, family.candidates)))
    return family._replace(candidates=candidates, fallback=family.fallback and open_part(family.fallback))


def _attempts(runner: ModelRunner, reader: type[Task], family: Family, thorough: bool) -> Iterator[Attempt]:
    for candidate in family.candidates:
        task = reader(runner.trying(candidate))
        try:
            score = task.score()
        except DeviceError:
            raise
        except Error:  # The wrong pixels can make NaN, and the wrong size a fault of shape.
            score = 0.0
        yield Attempt(family.name, beneath(task.learned, runner.settings.given).over(candidate), score)
        if score is None or (score >= family.enough and not thorough):
            return


def _winner(attempts: Sequence[Attempt]) -> Attempt | None:
    """The likeliest of the best, in the first family that passes."""
    passed = [(x.score, x) for x in attempts if x.score is not None and x.score >= PASS]
    rivals = [(score, x) for score, x in passed if x.family == passed[0][1].family]
    return next((x for score, x in rivals if score >= max(best for best, _ in rivals) - MARGIN), None)


def _passed(winner: Attempt, family: Family, attempts: Sequence[Attempt]) -> Verdict:
    def within(lead: float) -> list[Attempt]:
        least = max(PASS, (winner.score or 0) - lead)
        return [x for x in attempts if lead and x.family == winner.family and (x.score or 0) >= least]

    if len(close := within(family.lead)) > 1:
        doubt = "Several usual values of the mean and the norm work about as well, and they give different answers."
        return Verdict(winner.family, close[0].settings, (doubt,), attempts=tuple(attempts))
    for likelier in takewhile(lambda x: x is not winner, within(family.order_lead)):
        if differ_in_order(likelier.settings, winner.settings):
            doubt = "RGB and BGR work about as well, and they may give different classes."
            return Verdict(winner.family, likelier.settings, (doubt,), attempts=tuple(attempts))
    return Verdict(winner.family, winner.settings, is_confirmed=True, attempts=tuple(attempts))


def _size_doubts(runner: ModelRunner) -> tuple[str, ...]:
    if runner.settings.given.size or runner.graph_size == runner.probe.declared or not runner.probe.rival_sizes:
        return ()
    return (f"The graph takes {runner.probe.rival_sizes[0]} as well as {runner.graph_size}: give --size.",)


def _doubt(given: Settings, family: Family, attempts: Sequence[Attempt]) -> str:
    if has_recipe(given):
        return f"Nothing confirms that this model is {family.name}, with the settings that are usual for one."
    tried = next(attempt for attempt in attempts if attempt.family == family.name)
    if tried.settings.task is TaskName.RAW:
        return "Nothing confirms that the guessed pixels, mean and norm are the ones that this model takes."
    if tried.score is None:
        return f"Nothing confirms that this model is {family.name}, or that it takes the guessed pixels, mean and norm."
    return (
        f"This model looks like {family.name}, but it gave no right answer for the test pictures: "
        "it is made for other subjects, or it needs other settings."
    )
