"""The task that suits every model: its outputs as they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import Outputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas


@dataclass(frozen=True, eq=False)
class RawOutputs(Result):
    def _json(self) -> dict[str, Any]:
        return {"outputs": {name: list(array.shape) for name, array in self.outputs.items()}}

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (name, str(array.shape), f"{array.min():.4g} to {array.max():.4g}" if array.size else "empty")
            for name, array in self.outputs.items()
        ]

    def _paint(self, canvas: Canvas) -> None:
        outputs = "; ".join(" ".join(row) for row in self._rows())
        raise InputError(f"raw outputs cannot be drawn: name a --task, or write a .npz. The outputs are {outputs}")


class Raw(Task):
    name = TaskName.RAW

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> RawOutputs:
        return RawOutputs(self.name.value, outputs, framing.picture if framing else None)
