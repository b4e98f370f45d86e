"""The interface of a task. To add one: write a module, name it in `TaskName`, and list it in `predictor.TASKS`."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import Error, InputError, ShapeError
from ncnnpy.tasks.pictures.fitting import View, fitted
from ncnnpy.tasks.pictures.picture import Picture
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.settings import Fit, Size, TaskName
from ncnnpy.tasks.subject import Layout, Outputs, Subject


class Task:
    """One way to use a model: how a picture goes in, and what the outputs mean."""

    name: ClassVar[TaskName]
    needs: ClassVar[str]
    """The outputs that it can read, for a message."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.choices = subject.choices

    @classmethod
    def suits(cls, layout: Layout) -> bool:
        """Whether such outputs are this task's, when nobody says what they are."""
        return False

    def size(self, picture: Picture) -> Size:
        return self.subject.size_for(picture.size)

    def usual_fit(self, size: Size) -> Fit:
        return Fit.STRETCH

    def fitted(self, picture: Picture) -> tuple[Array, View]:
        """The pixels that the model gets, and how they relate to the picture."""
        size = self.size(picture)
        fit = self.choices.settled.fit
        if fit is None and (size != picture.size or self.choices.settled.size):
            fit = self.choices.settle("fit", self.usual_fit(size))
        return fitted(picture, size, fit or Fit.STRETCH)

    def run(self, picture: Picture) -> Result:
        pixels, view = self.fitted(picture)
        try:
            outputs = self.subject.run({self.subject.input: self.subject.feed(pixels)})
        except ShapeError:
            self.subject.layout(view.size)  # Says which size the graph is built for, if that is the fault.
            raise
        return self.decode(outputs, view)

    def decode(self, outputs: Outputs, view: View | None) -> Result:
        """The result. `view` is how the model saw the picture, and None if it was fed arrays."""
        raise NotImplementedError

    def unreadable(self, layout: Layout) -> InputError:
        return InputError(f"{self.name.value} needs {self.needs}, but the model gives {layout}")

    def seen(self, view: View | None) -> View:
        if view is None:
            raise InputError(f"{self.name.value} needs one picture as its input: for arrays, use --task raw")
        return view

    def first(self, outputs: Outputs) -> Array:
        """The output to read, of a model that may have spare ones from its training."""
        blob = next(iter(outputs))
        if len(outputs) > 1:
            self.choices.settle("blob", blob, f"the first of {len(outputs)} outputs")
        return finite(outputs)[blob]


def finite(outputs: Outputs) -> Outputs:
    for name, array in outputs.items():
        if not np.isfinite(array).all():
            raise Error(f"the output {name} holds NaN or infinity: check --mean and --norm, or try --precision fp32")
    return outputs
