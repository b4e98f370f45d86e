"""What was said and when, as text, JSON or subtitles."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write

SUFFIXES = (".txt", ".srt", ".json")


class Phrase(NamedTuple):
    start: float
    """In seconds, as is the end."""
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    """A code such as "en". None if none was given and nothing was said."""
    segments: tuple[Phrase, ...]
    doubts: list[str] = field(default_factory=list)
    """Short sentences. There are none unless a part of the text may be missing or made up."""

    def to_json(self) -> dict[str, Any]:
        """As `ncnnpy run --json` prints it."""
        said = {"text": self.text, "language": self.language, "segments": [x._asdict() for x in self.segments]}
        return {"task": "transcribe", **said, "doubts": list(self.doubts)}

    def to_srt(self) -> str:
        """SubRip subtitles."""
        cues = enumerate(self.segments, 1)
        return "".join(f"{n}\n{_clock(x.start)} --> {_clock(x.end)}\n{x.text}\n\n" for n, x in cues)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .txt with a line for each segment, a .srt or a .json, in UTF-8."""
        match suffix_of(path := Path(path)):
            case ".txt":
                content = "".join(f"{x.text}\n" for x in self.segments)
            case ".srt":
                content = self.to_srt()
            case _:
                content = json.dumps(self.to_json(), ensure_ascii=False) + "\n"
        with atomic_write(path) as file:
            file.write(content.encode())


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write {path}: for a transcript, name a file that ends in {', '.join(SUFFIXES)}")
    return path.suffix.lower()


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"
