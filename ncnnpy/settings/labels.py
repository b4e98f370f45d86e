"""The names of a model's classes, or the characters of its alphabet."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError
from ncnnpy.files import read_text

# The classes of COCO (Lin et al., CC BY 4.0), and those of ImageNet as microsoft/resnet-50 (Apache-2.0) has them.
# VOC's are those of the PASCAL Visual Object Classes challenge (Everingham et al.).
BUILT_IN = {"coco": 80, "imagenet": 1000, "voc": 20, "face": 1, "person": 1}


@dataclass(frozen=True)
class Labels:
    """Labels in the order of the scores."""

    lines: tuple[str, ...]
    source: str  # For messages.
    file: Path | None = None  # If they are a label file's.
    built_in: str | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(line.strip() for line in self.lines if line.strip())

    def for_classes(self, count: int) -> tuple[str, ...]:
        """The names, if there are `count` of them. With any other number, each could be beside the wrong score."""
        if len(self.names) != count:
            raise InputError(
                f"{self.source} holds {len(self.names)} labels, but the model has {count} classes: "
                "give one label a line, with no heading"
            )
        return self.names

    def spells(self, count: int) -> bool:
        """Whether these can be the characters of `count` CTC classes. Lists tend to leave out the blank and a space."""
        return 0 <= count - len(self.lines) <= 2

    def characters(self, count: int) -> tuple[str, ...]:
        """One for each line, and the space that may come after them."""
        if not self.spells(count):
            raise InputError(
                f"{self.source} holds {len(self.lines)} characters, but the model has {count} classes, the blank "
                "included: give one character a line, with no heading"
            )
        return (*(line.strip(" \t") or " " for line in self.lines), " ", " ")


def labels_from(value: Any, source: str, folder: Path = Path()) -> Labels:
    """Labels from a list, the path of a file (relative to `folder`), or the name of a built-in list."""
    if isinstance(value, list | tuple) and value and all(isinstance(name, str | int) for name in value):
        return Labels(tuple(map(str, value)), source)
    if not isinstance(value, str | os.PathLike):
        raise InputError("write the name of a label file, or a list of labels")
    name = str(value).strip().lower()
    return built_in(name) if name in BUILT_IN and not (folder / value).is_file() else read_labels(folder / value)


@cache
def built_in(name: str) -> Labels:
    lines = read_labels(Path(__file__).with_name("names") / f"{name}.txt").lines
    return Labels(lines, f"the built-in list {name}", built_in=name)


def read_labels(path: Path) -> Labels:
    """Read a text file with one label a line. Empty lines do not count."""
    # `splitlines` would also cut at characters that an alphabet may hold.
    labels = Labels(tuple(re.findall(r"[^\r\n]+", read_text(path, "label file"))), str(path), path)
    if not labels.names:
        raise InputError(f"the label file {path} is empty")
    return labels
