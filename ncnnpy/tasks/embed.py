"""Embedding: a vector that stands for the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import Call, Task

SHOWN = 6


@dataclass(frozen=True, eq=False)
class Embedding(Result):
    vector: Array
    """As the model gives it: not scaled to length 1."""

    def _json(self) -> dict[str, Any]:
        return {"vector": self.vector.tolist()}

    def _rows(self) -> list[tuple[str, ...]]:
        start = " ".join(f"{value:.4g}" for value in self.vector[:SHOWN]) + " ..." * (self.vector.size > SHOWN)
        return [(f"{self.vector.size} values", f"length {np.linalg.norm(self.vector):.4g}", start)]


class EmbedVector(Task):
    name = TaskName.EMBED
    needs = "one vector (--blob picks an inner one)"

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Embedding:
        vector = self.first(outputs).squeeze()
        if vector.ndim != 1:
            raise self.unreadable(self.runner.layout_of(outputs))
        return Embedding(self.name.value, outputs, framing.picture if framing else None, vector)
