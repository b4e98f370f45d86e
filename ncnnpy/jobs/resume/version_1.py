"""What a record of version 1 can tell. It has a line for each output that was begun, and none for its end."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Begun(NamedTuple):
    stamp: str
    replaces: str | None
    """`size:time` of the file that was there, if any."""


def was_made(file: Path, begun: Sequence[Begun], latest: bool) -> bool:
    """Whether one of these beginnings came to an end; with `latest`, one with the last stamp.

    A copy changes a file's time, so only its size shows that it is no longer the one that was to be replaced.
    """
    if not (begun and file.is_file()):
        return False
    if latest:
        begun = list(itertools.takewhile(lambda x: x.stamp == begun[-1].stamp, reversed(begun)))
    size = f"{file.stat().st_size}:"
    return any(x.replaces is None or not x.replaces.startswith(size) for x in begun)
