"""A language model's model.json, which names its networks and its tokenizer, and gives its settings."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypeVar

from ncnnpy.errors import ModelError
from ncnnpy.files import read_text

T = TypeVar("T")

FILE = "model.json"
_KINDS = {str: "text", int: "a whole number", float: "a number"}


class Description:
    """Its values by keys such as "setting.rope.type". Each is checked as it is read."""

    def __init__(self, model: Path) -> None:
        """`model` is the file, or its folder."""
        self.path = model if model.suffix.lower() == ".json" else model / FILE
        if not self.path.is_file():
            raise ModelError(f"{model} is no language model: that is a folder with a {FILE}, in ncnn_llm's layout")
        try:
            self._values = json.loads(read_text(self.path, "description of the model"))
        except (ValueError, RecursionError) as error:
            raise self.error(f"it is not valid JSON: {error}") from error

    def error(self, fault: str) -> ModelError:
        return ModelError(f"{self.path}: {fault}")

    def find(self, key: str) -> Any:
        """None if it is not there."""
        value = self._values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.find(key)
        return self._checked(key, default if value is None else value, kind)

    def positive(self, key: str, kind: type[T], default: T | None = None) -> T:
        value: Any = self.get(key, kind, default)
        if not 0 < value < 1e30:
            raise self.error(f"{key} must be above 0, not {value}")
        return self._checked(key, value, kind)

    def items(self, key: str, kind: type[T]) -> list[T]:
        """A list, which may be left out."""
        if not isinstance(values := self.find(key) or [], list):
            raise self.error(f"{key} must be a list")
        return [self._checked(f"each of {key}", value, kind) for value in values]

    def file(self, key: str) -> Path:
        return self.path.parent / self.get(key, str)

    def _checked(self, key: str, value: Any, kind: type[T]) -> T:
        value = float(value) if kind is float and type(value) is int else value
        if not isinstance(value, kind):
            raise self.error(f"{key} is missing" if value is None else f"{key} must be {_KINDS[kind]}, not {value!r}")
        return value
