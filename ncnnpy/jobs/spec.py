"""A model with its flags, as plain data that can be sent to a worker or compared with an earlier run's."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError
from ncnnpy.files import digest_of
from ncnnpy.layers.model import weights_beside
from ncnnpy.runtime import backends
from ncnnpy.settings.card import card_path
from ncnnpy.settings.known import later_models
from ncnnpy.settings.settings import Settings, as_plain
from ncnnpy.tasks.model_runner import Progress
from ncnnpy.tasks.task_runner import TaskRunner


@dataclass(frozen=True)
class JobSpec:
    param: Path
    device: str
    """One device, a list with commas, or "all"."""
    flags: Mapping[str, Any]
    """The other arguments of `TaskRunner`."""
    quality: int | None = None
    """Of the JPEG or WebP files that it writes."""

    def load(self, device: str, note: Callable[[str], None], progress: Progress | None = None) -> TaskRunner:
        return TaskRunner(self.param, device=device, note=note, progress=progress, **self.flags)

    def devices(self) -> list[str]:
        """The devices of this machine that `device` stands for."""
        names = [name.strip().lower() for name in self.device.split(",")]
        if names == ["all"]:
            return [x.id for x in backends.devices() if x.kind not in ("software", "cpu")] or ["vulkan"]
        if len(set(names)) < len(names):
            raise InputError(f"--device {self.device} names a device twice")
        return names

    def files(self, given: Settings) -> list[Path]:
        """What loading it reads."""
        labels = [given.labels.file] if given.labels and given.labels.file else []
        models = [self.param, *(param for param, _ in later_models(given))]
        return [*(x for param in models for x in (param, weights_beside(param), card_path(param))), *labels]

    def fingerprint(self, stated: Settings, guesses: Mapping[str, Any] | None = None) -> str:
        """A digest of all that decides the results. The device is left out, so that a job can go on elsewhere."""
        settings = {**as_plain(stated), **(guesses or {})}
        if self.quality:
            settings["quality"] = self.quality
        settings.pop("then", None)  # What counts is the model, wherever it lies.
        if later := later_models(stated):
            settings["chain"] = [(_digests(param), as_plain(replace(known, then=None))) for param, known in later]
        return digest([_digests(self.param), settings, self.flags.get("precision", "auto")])


def _digests(param: Path) -> list[str]:
    return [digest_of(file) for file in (param, weights_beside(param)) if file.is_file()]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
