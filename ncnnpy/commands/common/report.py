"""What `ncnnpy run` prints as its inputs come back."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from ncnnpy.commands.common import terminal
from ncnnpy.commands.common.progress import JobBar
from ncnnpy.errors import Error
from ncnnpy.jobs.work import Outcome

BOX_HEADER = ("score", "class", "label", "left top right bottom")


class RunReport:
    def __init__(self, as_json: bool) -> None:
        self.done = self.failed = self.skipped = 0
        self._as_json = as_json
        self._tables = self._headings = False
        self._bar = JobBar("", 1)

    def begin(self, unit: str, total: int | None, tables: bool) -> None:
        self._bar, self._tables, self._headings = JobBar(unit, total), tables, total != 1

    def note(self, message: str) -> None:
        self._bar.hide()
        terminal.note(message)

    def fail(self, message: str) -> None:
        self.failed += 1
        self._bar.hide()
        terminal.complain(Error(message))

    def add(self, name: str, keys: Mapping[str, Any], outcome: Outcome) -> None:
        """`name` tells a person which input it is, and `keys` tell a program."""
        answer = outcome.answer
        if error := answer.get("error"):
            # The engine's errors name a layer or a blob, and know nothing of the file.
            self.fail(error if name in error else f"{name}: {error}")
        elif answer:
            self.done += 1
        else:
            self.skipped += 1
        if self._as_json:
            self._make_way()
            terminal.print_json({**keys, **(answer or {"skipped": True})})
        elif self._tables and outcome.rows:
            self._make_way()
            if self._headings:
                terminal.say(f"{name}:")
            # A program that reads a pipe gets only the rows.
            has_header = answer.get("boxes") and not answer.get("text") and sys.stdout.isatty()
            header = [(*BOX_HEADER, "then")[: len(outcome.rows[0])]] if has_header else []
            terminal.print_table([*header, *outcome.rows])
        self._bar.advance(was_finished=not answer)

    def close(self) -> None:
        self._bar.hide()

    def _make_way(self) -> None:
        if sys.stdout.isatty():
            self._bar.hide()
