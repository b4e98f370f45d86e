"""A model with its settings: give it a picture file, and it gives an answer."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.net import Net
from ncnnpy.tasks.classify import Classify
from ncnnpy.tasks.picture import prepare, read_picture
from ncnnpy.tasks.raw import Raw
from ncnnpy.tasks.resolve import resolve
from ncnnpy.tasks.settings import Settings, TaskName
from ncnnpy.tasks.task import Answer, Outputs, Task

# Where no setting names the task, the first that suits the outputs is taken.
TASKS: dict[TaskName, Task] = {
    TaskName.CLASSIFY: Classify(),
    TaskName.RAW: Raw(),
}


@dataclass(frozen=True)
class Prediction:
    task: TaskName
    answer: Answer
    outputs: Outputs
    plan_seconds: float  # Next to nothing for a size that has run before.
    run_seconds: float


class Predictor:
    """Runs `net` on pictures. Whatever has to be assumed on the way is told to `note`, once."""

    def __init__(self, net: Net, settings: Settings, note: Callable[[str], None]) -> None:
        if len(net.inputs) != 1:
            names = ", ".join(net.inputs) or "none"
            raise InputError(f"a picture model has one input, and this one has {len(net.inputs)} ({names})")
        self._net = net
        self._settings = settings
        self._note = note
        self._task = settings.task
        [self._input] = net.inputs
        self._recipe, assumed = resolve(settings, net.declared_shapes[self._input])
        if assumed:
            note(f"assuming {', '.join(assumed)}")

    def __call__(self, path: Path) -> Prediction:
        picture = read_picture(path)
        if picture.transparent:
            self._note(f"{path} has transparent pixels: the model sees the colours under them")
        feed = {self._input: prepare(picture, self._recipe)}

        started = time.perf_counter()
        self._net.plan(feed)
        planned = time.perf_counter()
        outputs = self._net.run(feed)
        finished = time.perf_counter()

        self._task = self._task or self._tell_task(outputs)
        answer = TASKS[self._task].decode(outputs, self._settings)
        return Prediction(self._task, answer, outputs, planned - started, finished - planned)

    def _tell_task(self, outputs: Outputs) -> TaskName:
        name = next(name for name, task in TASKS.items() if task.suits(outputs))
        self._note(f"assuming --task {name.value} (from the shape of the outputs)")
        return name
