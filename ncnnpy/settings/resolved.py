"""The settings in force. What no source gives is guessed where it is first needed, and each guess is stated once."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from ncnnpy.settings.labels import BUILT_IN, Labels, built_in
from ncnnpy.settings.recipes import beneath
from ncnnpy.settings.settings import Settings, as_flag

T = TypeVar("T")


class ResolvedSettings:
    def __init__(self, stated: Settings, note: Callable[[str], None]) -> None:
        self.stated = stated
        """By flags, the model's own card and its export's metadata."""
        self.given = stated
        """Those, with what the catalogue and a trial add before the first picture."""
        self.settled = stated
        """The given settings with the guesses so far."""
        self.doubts: tuple[str, ...] = ()
        """They hold for the answer to any picture."""
        self._note = note
        self._said: set[str] = set()
        self._unsaid: list[str] = []
        self._untold_doubts: list[str] = []
        self._lock = threading.RLock()

    def adopt(self, found: Settings) -> None:
        with self._lock:
            added = beneath(found, self.given)
            self.given, self.settled = added.over(self.given), added.over(self.settled)

    def relabel(self, labels: Labels) -> None:
        """Guess these labels, in place of any that were not stated."""
        with self._lock:
            self.given, self.settled = (dataclasses.replace(x, labels=labels) for x in (self.given, self.settled))
            self.assume(as_flag("labels", labels))

    def settle(self, name: str, guess: T, why: str = "") -> T:
        """The setting `name`, which becomes `guess` if it is still open."""
        with self._lock:
            if getattr(self.settled, name) is None:
                self.assume(as_flag(name, guess) + (f" ({why})" if why else ""))
            return self.conclude(name, guess)

    def conclude(self, name: str, fact: T) -> T:
        """The same for what the graph makes certain, which is not told."""
        with self._lock:
            value: T | None = getattr(self.settled, name)
            if value is not None:
                return value
            self.settled = dataclasses.replace(self.settled, **{name: fact})  # type: ignore[arg-type]
            return fact

    def doubt(self, sentence: str) -> None:
        """The answers rest on a guess that nothing has confirmed. It must not depend on the user's pictures."""
        with self._lock:
            if sentence not in self.doubts:
                self.doubts += (sentence,)
                self._untold_doubts.append(sentence)

    def names(self, count: int, usual: str = "") -> tuple[str, ...]:
        """A name for each of `count` classes. `usual` is the built-in list that models of this kind tend to use."""
        if self.given.labels:
            return self.given.labels.for_classes(count)
        if BUILT_IN.get(usual) == count:
            self.assume(f"--labels {usual} (from the {count} classes)")
            return built_in(usual).names
        return _numbered(count)

    def assume(self, phrase: str) -> None:
        """Keep a guess for the next `state`."""
        with self._lock:
            if self._is_new(phrase):
                self._unsaid.append(phrase)

    def state(self) -> None:
        """Tell the new guesses in one line, and the new doubts in another."""
        with self._lock:
            phrases, self._unsaid = self._unsaid, []
            doubts, self._untold_doubts = self._untold_doubts, []
        if phrases:
            self._note(f"assuming {', '.join(phrases)}")
        if doubts:
            self._note(f"warning: the answer may be wrong. {' '.join(doubts)} `ncnnpy identify` shows the evidence.")

    def remark(self, message: str) -> None:
        """Tell something about the model, the first time that it matters."""
        if self._is_new(message):
            self.state()
            self._note(message)

    def _is_new(self, message: str) -> bool:
        with self._lock:
            is_new = message not in self._said
            self._said.add(message)
            return is_new


@lru_cache(maxsize=8)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"class {index}" for index in range(count))
