"""What a trial has found, and keeping that so that a model is tried only once."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ncnnpy.errors import Error
from ncnnpy.files import atomic_write
from ncnnpy.settings.labels import built_in
from ncnnpy.settings.settings import Settings, Size, as_plain, parse_value


class Attempt(NamedTuple):
    family: str
    settings: Settings
    score: float | None
    """From 0 to 1, or None if no sample picture can test such a model."""


class Verdict(NamedTuple):
    family: str
    settings: Settings
    """Those that nothing else gave."""
    doubts: tuple[str, ...] = ()
    is_confirmed: bool = False
    attempts: tuple[Attempt, ...] = ()
    """These are not kept in the cache."""
    fixed_size: Size | None = None
    """The size that the graph is built for, if it took a search to find."""


def cache_file(fingerprint: str, given: Settings) -> Path:
    """A change to the tasks' code, as by an upgrade, makes for a new trial."""
    edition = max(file.stat().st_mtime_ns for file in Path(__file__).parents[1].rglob("*.py"))
    key = hashlib.sha256(json.dumps([fingerprint, as_plain(given), edition]).encode()).hexdigest()[:32]
    return platformdirs.user_cache_path("ncnnpy", appauthor=False) / "verdicts" / f"{key}.json"


def recall(file: Path) -> Verdict | None:
    try:
        family, settings, doubts, is_confirmed, size = json.loads(file.read_bytes())
        labels = built_in(settings.pop("labels")) if "labels" in settings else None
        parsed = Settings(labels=labels, **{name: parse_value(name, value) for name, value in settings.items()})
        return Verdict(family, parsed, tuple(doubts), is_confirmed, fixed_size=Size(*size) if size else None)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, Error):
        return None


def remember(file: Path, verdict: Verdict) -> None:
    labels = verdict.settings.labels
    settings = as_plain(verdict.settings) | ({"labels": labels.built_in} if labels else {})
    entry = [verdict.family, settings, verdict.doubts, verdict.is_confirmed, verdict.fixed_size]
    with contextlib.suppress(OSError, Error), atomic_write(file) as out:
        out.write(json.dumps(entry).encode())
