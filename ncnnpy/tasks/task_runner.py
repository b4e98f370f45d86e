"""From an input to its result: choosing the task, and running it. `Predictor` is the part of this that programs get."""

from __future__ import annotations

import difflib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError
from ncnnpy.format.locate import find_param
from ncnnpy.net import Net, load
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.writing import check_fits
from ncnnpy.settings.card import card_path, write_card
from ncnnpy.settings.known import known_settings
from ncnnpy.settings.labels import labels_from
from ncnnpy.settings.resolved import ResolvedSettings
from ncnnpy.settings.settings import PARSERS, Settings, TaskName, parse_bytes, parse_value
from ncnnpy.tasks.classify import Classify
from ncnnpy.tasks.detection.detect import Detect
from ncnnpy.tasks.detection.obb import Oriented
from ncnnpy.tasks.detection.pose import Pose
from ncnnpy.tasks.detection.segment import Segment
from ncnnpy.tasks.embed import EmbedVector
from ncnnpy.tasks.image.image import Paint
from ncnnpy.tasks.inputs import Source, take
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Progress
from ncnnpy.tasks.raw import Raw
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import Task
from ncnnpy.tasks.text import ReadText

# Where no setting names the task, the first that suits the outputs is taken.
TASKS: tuple[type[Task], ...] = (Classify, ReadText, Detect, Pose, Oriented, Segment, Paint, EmbedVector, Raw)


class TaskRunner:
    """A model with its settings, for any number of threads. The arguments are those of `Predictor`."""

    def __init__(
        self,
        model: str | os.PathLike[str] | Net,
        *,
        note: Callable[[str], None],
        device: str = "auto",
        precision: str = "auto",
        memory: int | str | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        given = Settings(**{name: _setting(name, value) for name, value in settings.items()})
        cap = None if memory is None else parse_bytes(str(memory))
        self._param = None
        if not isinstance(model, Net):
            self._param = find_param(model)
            given = given.over(known_settings(self._param))
            model = load(self._param, device=device, precision=precision, keep_fp32=given.keep_fp32 or ())
        elif given.keep_fp32:
            raise InputError("keep_fp32 cannot change a Net that is loaded: pass it to ncnnpy.load")
        self.net = model
        self.settings = ResolvedSettings(given, note)
        self.runner = ModelRunner(model, self.settings, cap, progress)
        self._tasks = {task.name: task(self.runner) for task in TASKS}
        self._first = threading.Lock()
        self._is_settled = False

    def predict(self, source: Source, target: Path | None = None) -> Result:
        """`target` is the file that the result is meant for. What it cannot hold is refused before the work."""
        taken, suffix = take(source, self.runner), target.suffix.lower() if target else ""
        if suffix in FORMATS and isinstance(taken, Picture):
            with self._first:
                check_fits(self.picture_task().blank(taken), FORMATS[suffix], str(target))
        # A .npz takes the model's own arrays, even where the task would make only a picture.
        keep_outputs = suffix == ".npz"
        # The first input settles the guesses and makes the plan, so it goes alone.
        with self._first:
            if not self._is_settled:
                result = self._answer(taken, source, keep_outputs)
                self._is_settled = True
                return result
        return self._answer(taken, source, keep_outputs)

    def picture_task(self) -> Task:
        """The task that a picture gets, which can be told without a run."""
        return self._task(self.runner.layout, settle=True)

    def feed(self, source: Source) -> dict[str, Any]:
        """What the model is fed for `source`, if it runs in one piece."""
        taken, runner = take(source, self.runner), self.runner
        if isinstance(taken, Picture):
            pixels, _ = self.picture_task().fitted(taken)
            taken = {runner.input: runner.feed(pixels)}
        self.settings.state()
        return taken

    def save_card(self, path: str | os.PathLike[str] | None = None) -> Path:
        if path is None and self._param is None:
            raise InputError("a Net does not know its file: give the path of the card")
        file = card_path(self._param) if path is None and self._param else Path(path or "")
        write_card(self.settings.settled, file)
        return file

    def _answer(self, taken: Picture | dict[str, Any], source: Source, keep_outputs: bool) -> Result:
        try:
            if not isinstance(taken, Picture):
                outputs = self.runner.run(taken)
                return self._task(lambda: self.runner.layout_of(outputs), settle=False).decode(outputs, None)
            task = self.picture_task()
            if keep_outputs and task.name is TaskName.IMAGE:
                task = self._tasks[TaskName.RAW]
            if task.name is not TaskName.IMAGE and taken.is_transparent:
                name = source if isinstance(source, str | os.PathLike) else "the picture"
                self.settings.remark(f"{name} has transparent pixels: the model sees the colours under them")
            return task.run(taken)
        finally:
            self.settings.state()

    def _task(self, layout: Callable[[], OutputLayout], settle: bool) -> Task:
        """The task that was named, or else the one that suits. Only a picture's layout settles it for good."""
        if name := self.settings.settled.task if settle else self.settings.given.task:
            return self._tasks[name]
        seen = layout()
        name = next((task.name for task in TASKS if task.suits(seen)), TaskName.RAW)
        why = "from the outputs"
        if name is TaskName.RAW:
            why = f"the outputs suit no other; the choices are {', '.join(task.value for task in TaskName)}"
        if settle:
            self.settings.settle("task", name, why)
        else:
            self.settings.assume(f"--task {name.value} ({why})")
        return self._tasks[name]


def _setting(name: str, value: Any) -> Any:
    known = [*PARSERS, "labels"]
    if name not in known:
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"there are {', '.join(known)}"
        raise InputError(f"there is no setting {name!r}: {hint}")
    if value is None:
        return None
    try:
        return labels_from(value, "the list of labels") if name == "labels" else parse_value(name, value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
