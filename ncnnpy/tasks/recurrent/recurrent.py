"""Frames through a recurrent model. Those of one clip share a session, and any other picture starts from zeros."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.errors import InputError, ShapeError
from ncnnpy.graph.node import Shape
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.settings.recipes import has_recipe
from ncnnpy.settings.scope import FOR_PICTURES, refuse_unused
from ncnnpy.settings.settings import Fit, Settings, Size, TaskName, as_flag
from ncnnpy.tasks.model_runner import ModelRunner, Outputs
from ncnnpy.tasks.recurrent.shapes import shapes_of, state_shapes
from ncnnpy.tasks.recurrent.wiring import Wiring
from ncnnpy.tasks.result import Result, picture_of
from ncnnpy.tasks.several.painting import GUESSED_PIXELS, painted
from ncnnpy.tasks.shape_probe import declared_size
from ncnnpy.tasks.task import CallOptions, ClipState, Task

SMALL_SIDE = 512
"""The longer side of the smaller copy of a frame, for a model with a guide."""
TASKS = (TaskName.IMAGE, TaskName.CLASSIFY, TaskName.EMBED, TaskName.RAW)


class _Setup(NamedTuple):
    """How the model runs on pictures of one size."""

    sizes: dict[str, Size]
    """Of the inputs that take the frame."""
    state: dict[str, Shape]
    outputs: dict[str, Shape]


class Recurrent(Task):
    def __init__(self, runner: ModelRunner, wiring: Wiring, reader: Callable[[TaskName], Task]) -> None:
        """`reader` gives the task that reads outputs which are no picture."""
        super().__init__(runner)
        self._wiring, self._reader, self._model = wiring, reader, runner.engine.model
        self._setup = lru_cache(16)(self._set_up)
        settings, given = self.settings, self.settings.given
        self.name = given.task or TaskName.IMAGE  # type: ignore[misc]
        self.has_classes = self.name is TaskName.CLASSIFY  # type: ignore[misc]
        if self.name not in TASKS:
            raise InputError(
                f"with state, the task is one of {', '.join(x.value for x in TASKS)}, not {self.name.value}"
            )
        if given.then or runner.memory:
            raise InputError("--then and --memory are not for a model with state")
        if wiring.guide and given.fit not in (None, Fit.STRETCH):
            raise InputError(f"{as_flag('fit', given.fit)} is not for a model that takes the frame at two sizes")
        settings.settle("state", tuple(map("=".join, wiring.state.items())), "from the graph")
        if not (has_recipe(given) or wiring.guide):
            settings.doubt(GUESSED_PIXELS)
        if self.name is TaskName.IMAGE:  # A range that followed each frame's own values would flicker.
            settings.adopt(Settings(range=settings.settle("range", (0.0, 1.0))))
        else:
            refuse_unused(settings.stated, FOR_PICTURES, f"--task image, and this model's task is {self.name.value}")

    def blank(self, picture: Picture) -> Picture:
        if self.name is not TaskName.IMAGE:
            return picture
        setup = self._setup(picture.size)
        zeros = {blob: np.zeros(shape, np.float32) for blob, shape in setup.outputs.items()}
        return picture_of(self._result(zeros, self._framings(picture, setup), CallOptions()))

    def run(self, pictures: Sequence[Picture], call: CallOptions) -> list[Result]:
        return [self._step(picture, call.clip or ClipState(), call) for picture in pictures]

    def _step(self, picture: Picture, clip: ClipState, call: CallOptions) -> Result:
        runner, setup = self.runner, self._setup(picture.size)
        framings = self._framings(picture, setup)
        feed: dict[str, Any] = {blob: runner.shown(framing, blob) for blob, framing in framings.items()}
        session = clip.session
        if session is None or clip.size != picture.size:
            session = runner.net.session(state=self._wiring.state)
            feed |= {blob: np.zeros(shape, np.float32) for blob, shape in setup.state.items()}
        started = time.perf_counter() - runner.plan_seconds
        outputs = session.run(feed, list(setup.outputs))
        runner.run_seconds += time.perf_counter() - runner.plan_seconds - started
        clip.session, clip.size = session, picture.size
        return self._result(outputs, framings, call)

    def _framings(self, picture: Picture, setup: _Setup) -> dict[str, Framing]:
        fit = self.settings.given.fit or Fit.STRETCH
        return {blob: Framing.of(picture, size, fit) for blob, size in setup.sizes.items()}

    def _result(self, outputs: Outputs, framings: dict[str, Framing], call: CallOptions) -> Result:
        framing = framings[self._wiring.guide or self._wiring.frame]
        if self.name is not TaskName.IMAGE:
            return self._reader(self.name).decode(outputs, framing, call)
        result = painted(self.runner, outputs, framing)
        result.doubts.clear()  # The caller adds them, as it does for any task.
        return result

    def _set_up(self, own: Size) -> _Setup:
        wiring, faults = self._wiring, []
        for size in self._sizes(own):
            sizes = {wiring.frame: size, **({wiring.guide: own} if wiring.guide else {})}
            planes = len(self.settings.given.planes or ())
            frames = {x: (self.runner.pixel(x).channels + planes, *sizes[x][::-1]) for x in sizes}
            try:
                state = state_shapes(self._model, frames, wiring.state)
                blobs = [x for x in self.runner.outputs if x not in wiring.state.values()] or self.runner.outputs
                outputs = shapes_of(self._model, frames | state, blobs)
            except ShapeError as error:
                faults.append(error)
                continue
            if wiring.guide and self.name is TaskName.IMAGE:
                outputs = self._matte(outputs, wiring.guide, is_reduced=size != own)
            return _Setup(sizes, state, outputs)
        raise faults[0]

    def _sizes(self, own: Size) -> list[Size]:
        """Those to try for the frame that the state is computed from."""
        if size := self.settings.given.size:
            return [size]
        share = min(SMALL_SIDE / max(own), 1) if self._wiring.guide else 1
        sides = [max(round(side * share), 1) for side in own]
        rounded = [Size(*(side + -side % multiple for side in sides)) for multiple in (1, 16, 32, 64)]
        return list(dict.fromkeys(filter(None, [declared_size(self._model.inputs[self._wiring.frame]), *rounded])))

    def _matte(self, outputs: dict[str, Shape], guide: str, is_reduced: bool) -> dict[str, Shape]:
        """The first output of one channel, of those that the guide has sharpened if there is a need."""
        sharpened = self._model.downstream([guide])
        mattes = [blob for blob, shape in outputs.items() if shape[:-2] == (1,)]
        blob = next((x for x in mattes if (x in sharpened) == is_reduced), mattes[0] if mattes else None)
        return {blob: outputs[blob]} if blob else outputs
