"""The names of a model's classes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.tasks.files import read_text


@dataclass(frozen=True)
class Labels:
    """Class names in the order of the scores, and the file that they came from."""

    names: tuple[str, ...]
    source: Path

    def for_classes(self, count: int) -> tuple[str, ...]:
        """The names, if there are `count` of them. With any other number, each could be beside the wrong score."""
        if len(self.names) != count:
            raise InputError(
                f"{self.source} holds {len(self.names)} labels, but the model has {count} classes: "
                "give one label a line, with no heading"
            )
        return self.names


def read_labels(path: Path) -> Labels:
    """Read a text file with one label a line. Blank lines do not count."""
    names = tuple(line.strip() for line in read_text(path, "label file").splitlines() if line.strip())
    if not names:
        raise InputError(f"the label file {path} is empty")
    return Labels(names, path)
