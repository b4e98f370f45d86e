"""The interface of a task. To add one: write a module, name it in `TaskName`, and list it in `predictor.TASKS`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray

from ncnnpy.tasks.settings import Settings

Outputs = Mapping[str, NDArray[Any]]


class Answer(Protocol):
    """What a model said about one input."""

    def to_json(self) -> dict[str, Any]:
        """The task's own keys of the JSON object."""

    def rows(self) -> list[tuple[str, ...]]:
        """The answer for a person, as the cells of a table."""


class Task(Protocol):
    """One way to read a model's outputs."""

    def suits(self, outputs: Outputs) -> bool:
        """Whether outputs of these shapes look like this task's."""

    def decode(self, outputs: Outputs, settings: Settings) -> Answer:
        """The answer, or an `InputError` that says what this task needs."""


def describe(outputs: Outputs) -> str:
    """The outputs' names and shapes, for a message."""
    return ", ".join(f"{name} {array.shape}" for name, array in outputs.items())
