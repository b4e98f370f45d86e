"""The task that suits every model: its outputs as they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ncnnpy.tasks.settings import Settings
from ncnnpy.tasks.task import Outputs


@dataclass(frozen=True)
class RawOutputs:
    outputs: Outputs

    def to_json(self) -> dict[str, Any]:
        return {"outputs": {name: list(array.shape) for name, array in self.outputs.items()}}

    def rows(self) -> list[tuple[str, ...]]:
        return [
            (name, str(array.shape), f"{array.min():.4g} to {array.max():.4g}" if array.size else "empty")
            for name, array in self.outputs.items()
        ]


class Raw:
    def suits(self, outputs: Outputs) -> bool:
        return True

    def decode(self, outputs: Outputs, settings: Settings) -> RawOutputs:
        return RawOutputs(outputs)
