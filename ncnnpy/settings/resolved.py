"""The settings in force. What no source gives is guessed where it is first needed, and each guess is stated once."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TypeVar

from ncnnpy.settings.labels import BUILT_IN, built_in
from ncnnpy.settings.settings import Settings, plain

T = TypeVar("T")


class ResolvedSettings:
    def __init__(self, given: Settings, note: Callable[[str], None]) -> None:
        self.given = given
        self.settled = given
        """The given settings with the guesses so far."""
        self._note = note
        self._said: set[str] = set()
        self._unsaid: list[str] = []

    def settle(self, name: str, guess: T, why: str = "") -> T:
        """The setting `name`, which becomes `guess` if it is still open."""
        value: T | None = getattr(self.settled, name)
        if value is not None:
            return value
        self.settled = dataclasses.replace(self.settled, **{name: guess})  # type: ignore[arg-type]
        shown = plain(guess)
        text = ",".join(map(str, shown)) if isinstance(shown, list) else shown
        self.assume(f"--{name} {text}" + (f" ({why})" if why else ""))
        return guess

    def names(self, count: int, usual: str = "") -> tuple[str, ...]:
        """A name for each of `count` classes. `usual` is the built-in list that models of this kind tend to use."""
        if self.given.labels:
            return self.given.labels.for_classes(count)
        if BUILT_IN.get(usual) == count:
            self.assume(f"--labels {usual} (from the {count} classes)")
            return built_in(usual).names
        return tuple(f"class {index}" for index in range(count))

    def assume(self, phrase: str) -> None:
        """Keep a guess for the next `state`."""
        if phrase not in self._said:
            self._said.add(phrase)
            self._unsaid.append(phrase)

    def state(self) -> None:
        """Tell the new guesses, in one line."""
        phrases, self._unsaid = self._unsaid, []
        if phrases:
            self._note(f"assuming {', '.join(phrases)}")

    def remark(self, message: str) -> None:
        """Tell something about the model, the first time that it matters."""
        if message not in self._said:
            self._said.add(message)
            self.state()
            self._note(message)
