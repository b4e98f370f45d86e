"""Classification: one vector of scores, of which the best are named."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from ncnnpy.errors import Error, InputError
from ncnnpy.tasks.settings import Settings
from ncnnpy.tasks.task import Outputs, describe

TOP = 5


@dataclass(frozen=True)
class Class:
    index: int
    label: str
    score: float


@dataclass(frozen=True)
class Classification:
    """The best classes, best first."""

    classes: tuple[Class, ...]

    def to_json(self) -> dict[str, Any]:
        return {"classes": [dataclasses.asdict(entry) for entry in self.classes]}

    def rows(self) -> list[tuple[str, ...]]:
        return [(f"{entry.score:.4f}", str(entry.index), entry.label) for entry in self.classes]


class Classify:
    def suits(self, outputs: Outputs) -> bool:
        # Scores may come as (n), (1, n) or (n, 1, 1).
        return len(outputs) == 1 and all(array.squeeze().ndim == 1 for array in outputs.values())

    def decode(self, outputs: Outputs, settings: Settings) -> Classification:
        if not self.suits(outputs):
            raise InputError(f"classify needs one vector of scores, but the model gives {describe(outputs)}")
        [(name, array)] = outputs.items()
        scores = array.ravel().astype(np.float64)
        if not np.isfinite(scores).all():
            raise Error(f"the scores in {name} hold NaN or infinity: check --mean and --norm, or try --precision fp32")
        names = settings.labels.for_classes(scores.size) if settings.labels else None
        best = np.argsort(-scores, kind="stable")[:TOP].tolist()
        return Classification(tuple(Class(i, names[i] if names else f"class {i}", float(scores[i])) for i in best))
