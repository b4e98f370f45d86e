"""The interface of a task. To add one: write a module, name it in `TaskName`, and list it in `task_runner.TASKS`."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import Error, InputError, ShapeError
from ncnnpy.pictures.fitting import Framing, fitted
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.settings import Fit, Size, TaskName
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Outputs
from ncnnpy.tasks.result import Result


class Task:
    """One way to use a model: how a picture goes in, and what the outputs mean."""

    name: ClassVar[TaskName]
    needs: ClassVar[str]
    """The outputs that it can read, for a message."""

    def __init__(self, runner: ModelRunner) -> None:
        self.runner = runner
        self.settings = runner.settings

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        """Whether such outputs are this task's, when nobody says what they are."""
        return False

    def size(self, picture: Picture) -> Size:
        return self.runner.size_for(picture.size)

    def usual_fit(self, size: Size) -> Fit:
        return Fit.STRETCH

    def fitted(self, picture: Picture) -> tuple[Array, Framing]:
        """The pixels that the model gets, and how they relate to the picture."""
        size = self.size(picture)
        fit = self.settings.settled.fit
        if fit is None and (size != picture.size or self.settings.settled.size):
            fit = self.settings.settle("fit", self.usual_fit(size))
        return fitted(picture, size, fit or Fit.STRETCH)

    def blank(self, picture: Picture) -> Picture:
        """A picture with the size, the depth and the transparency that the result's will have. It takes no run."""
        return picture

    def run(self, picture: Picture) -> Result:
        pixels, framing = self.fitted(picture)
        try:
            outputs = self.runner.run({self.runner.input: self.runner.feed(pixels)})
        except ShapeError:
            self.runner.layout(framing.size)  # Says which size the graph is built for, if that is the fault.
            raise
        return self.decode(outputs, framing)

    def decode(self, outputs: Outputs, framing: Framing | None) -> Result:
        """The result. `framing` is how the model saw the picture, and None if it was fed arrays."""
        raise NotImplementedError

    def unreadable(self, layout: OutputLayout) -> InputError:
        return InputError(f"{self.name.value} needs {self.needs}, but the model gives {layout}")

    def seen(self, framing: Framing | None) -> Framing:
        if framing is None:
            raise InputError(f"{self.name.value} needs one picture as its input: for arrays, use --task raw")
        return framing

    def first(self, outputs: Outputs) -> Array:
        """The output to read, of a model that may have spare ones from its training."""
        blob = next(iter(outputs))
        if len(outputs) > 1:
            self.settings.settle("blob", blob, f"the first of {len(outputs)} outputs")
        return finite(outputs)[blob]


def finite(outputs: Outputs) -> Outputs:
    for name, array in outputs.items():
        if not np.isfinite(array).all():
            raise Error(f"the output {name} holds NaN or infinity: check --mean and --norm, or try --precision fp32")
    return outputs
