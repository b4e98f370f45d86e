"""What is known of a model beyond its flags and its card: from the catalogue, then from its graph and a trial."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from pathlib import Path
from typing import Any

from ncnnpy import catalog
from ncnnpy.errors import Error
from ncnnpy.layers.fingerprint import fingerprint
from ncnnpy.layers.model import Model
from ncnnpy.settings.card import read_card
from ncnnpy.settings.label_search import label_files_beside
from ncnnpy.settings.labels import Labels
from ncnnpy.settings.recipes import RGB_UNIT, beneath, has_recipe
from ncnnpy.settings.resolved import ResolvedSettings
from ncnnpy.settings.settings import Settings, TaskName, as_flags, as_plain
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.registry import reader_for
from ncnnpy.tasks.trial.verdict import Verdict, cache_file, recall, remember

_FIRST_GUESSES = [*as_plain(RGB_UNIT).items(), ("pixel", "gray"), ("range", [0, 1])]
"""What a job's record stands for where it names no guess."""


class Knowledge:
    def __init__(self, model: Model, settings: ResolvedSettings, param: Path | None = None) -> None:
        self._param = param
        self._settings, self._lock = settings, threading.Lock()
        self._verdict: Verdict | None = None
        self.fingerprint = fingerprint(model)
        self.card = catalog.card_for(self.fingerprint)
        """The model's card in the catalogue, if it has one."""
        if self.card:
            listed, stated = read_card(self.card), settings.stated
            if stated.task not in (None, listed.task):
                listed = dataclasses.replace(listed, blob=None, labels=None)
            if has_recipe(stated):  # The range of a picture's output follows that of the input.
                listed = dataclasses.replace(listed, range=None)
            if listed.task is TaskName.TEXT:  # Without its list of characters, such a model's outputs stay raw.
                listed = dataclasses.replace(listed, task=None)
            settings.adopt(listed)

    def verdict(self, runner: ModelRunner) -> Verdict:
        """It settles the task, and how a picture goes in. Only the first call does any work."""
        if self._verdict is None:
            with self._lock:
                self._verdict = self._verdict or self._settled(runner)
        return self._verdict

    def guesses(self) -> dict[str, Any]:
        """The settings that it has supplied, so that a job can tell when they change."""
        supplied = as_plain(beneath(self._settings.given, self._settings.stated))
        return {name: x for name, x in supplied.items() if name != "task" and (name, x) not in _FIRST_GUESSES}

    def _settled(self, runner: ModelRunner) -> Verdict:
        given = self._settings.given
        beside = label_files_beside(self._param) if self._param and not self._settings.stated.labels else []
        # A label file is evidence for these two tasks. The others know their classes only after the trial.
        self._find_labels(runner, beside, [given.task] if given.task else [TaskName.CLASSIFY, TaskName.TEXT])
        verdict = self._adopted(self._found(runner))
        self._find_labels(runner, beside, [verdict.settings.task] if verdict.settings.task else [])
        return verdict

    def _find_labels(self, runner: ModelRunner, files: list[Labels], names: list[TaskName]) -> None:
        known = self._settings.given.labels
        if not files or (known and not known.built_in):
            return
        with contextlib.suppress(Error):  # The run reports what is wrong with the model.
            tasks = [reader_for(name, runner)(runner.trying(Settings())) for name in names]
            if len(fitting := [x for x in files if any(task.fits(x) for task in tasks)]) == 1:
                self._settings.relabel(fitting[0])

    def _found(self, runner: ModelRunner) -> Verdict:
        given = self._settings.given
        is_blank_open = given.task is TaskName.TEXT and not given.blank
        is_described = given.size and (given.task is not TaskName.DETECT or (given.head and given.labels))
        if given.task and has_recipe(given) and (is_described or self.card) and not is_blank_open:
            return Verdict("", Settings())
        if not (verdict := recall(file := cache_file(self.fingerprint, given))):
            from ncnnpy.tasks.trial.identify import identify

            verdict = identify(runner)
            if not given.size and runner.graph_size != runner.probe.declared:
                verdict = verdict._replace(fixed_size=runner.graph_size)
            remember(file, verdict)
        elif verdict.fixed_size:
            runner.probe.fixed_size = verdict.fixed_size
        return verdict

    def _adopted(self, verdict: Verdict) -> Verdict:
        self._settings.adopt(verdict.settings)
        if flags := as_flags(dataclasses.replace(verdict.settings, task=None)):
            self._settings.assume(flags + " (confirmed on a test picture)" * verdict.is_confirmed)
        for doubt in verdict.doubts:
            self._settings.doubt(doubt)
        return verdict
