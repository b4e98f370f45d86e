"""The files beside a model that may hold its labels."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.settings.labels import Labels, read_labels

SUFFIXES = (".txt", ".names", ".labels")
MOST_FILES = 20
"""A folder with more holds a data set, so there a file's name must say that it has labels."""
MOST_BYTES = 1 << 20
LONGEST_LABEL = 160

_TELLING_NAME = re.compile(r"label|class|name|synset|categor|key|dict|char|alphabet|vocab")
_OTHER_WORDS = "read.?me|licen[sc]es?|copying|notice|notes?|todo|change(s|log)|requirements|cmakelists|version|log"
_OTHER_NAME = re.compile(rf"^\.|(?<![a-z])({_OTHER_WORDS})(?![a-z])|sums?\.txt")
# An address, a setting, a file's name, a sentence, or a row of numbers.
_OTHER_LINE = re.compile(r"://|\w\s*=|\w: |\w\.(?:jpe?g|png|bin|param)\b|(?:\S+ ){3}\S+[.!?]$|^[-\d.]+[ ,\t]+[-\d.]+\b")


def label_files_beside(param: Path) -> list[Labels]:
    """Whatever cannot be read, or does not look like a list of labels, is passed over."""
    try:
        names = sorted(name for name in os.listdir(param.parent) if name.lower().endswith(SUFFIXES))  # noqa: PTH208
    except OSError:
        return []
    names = [name for name in names if not _OTHER_NAME.search(name.lower())]
    if len(names) > MOST_FILES:
        names = [name for name in names if _TELLING_NAME.search(name.lower())][:MOST_FILES]
    found = []
    for path in map(param.with_name, names):
        with contextlib.suppress(OSError, InputError):
            if path.is_file() and path.stat().st_size <= MOST_BYTES and _is_list(labels := read_labels(path)):
                found.append(labels)
    return found


def _is_list(labels: Labels) -> bool:
    """One odd line in a long list may be a label all the same."""
    first = labels.names[:100]
    return sum(len(name) > LONGEST_LABEL or bool(_OTHER_LINE.search(name)) for name in first) <= len(first) // 10
