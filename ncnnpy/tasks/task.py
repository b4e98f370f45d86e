"""The interface of a task. To add one: write a module, name it in `TaskName`, and list it in registry.py."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import Error, InputError, ShapeError, nearest
from ncnnpy.laps import lap
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.runtime.request import Output
from ncnnpy.settings.labels import Labels
from ncnnpy.settings.recipes import USUAL
from ncnnpy.settings.settings import Fit, Settings, Size, TaskName
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Outputs
from ncnnpy.tasks.result import Result

if TYPE_CHECKING:
    from ncnnpy.runtime.session import Session

PASS = 0.5
"""The least score in a trial that confirms a model's settings."""


class ClipState:
    """What a recurrent model remembers of the frames so far."""

    session: Session | None = None
    size: Size | None = None
    """Of those frames."""


class CallOptions(NamedTuple):
    """What one call asks for, beyond the settings."""

    conf: float | None = None
    classes: frozenset[int | str] | None = None
    """The only classes to report, by index or by name."""
    outputs: bool | None = None
    """Whether the model's own arrays are wanted. If so, even a picture's come back; if not, a task may leave them."""
    is_crop: bool = False
    """Whether a chain or a trial has cut out each picture around its subject."""
    clip: ClipState | None = None
    """The video that the pictures are the next frames of."""

    def indices(self, names: Sequence[str]) -> list[int]:
        """Of `classes`, given the name of each class."""
        wanted = self.classes or frozenset()
        if unknown := sorted(map(repr, wanted - {*names, *range(len(names))})):
            hint = nearest(unknown[0].strip("'"), names, 3)
            raise InputError(f"{unknown[0]} is none of the model's {len(names)} classes; nearest: {hint}")
        return [index for index, name in enumerate(names) if index in wanted or name in wanted]


class Family(NamedTuple):
    """A kind of model that the graph shows, and the settings that its members take."""

    name: str
    """For a sentence: "an SCRFD face detector"."""
    candidates: Sequence[Settings]
    """The likeliest first: that one is used, with a doubt, if none passes. Each has a recipe for the pixels."""
    enough: float = 0.9
    """A score that ends the trial at once."""
    fallback: Settings | None = None
    """What is used if none passes, where that is not the first candidate."""
    has_guesses: bool = False
    """Whether a trial has more to settle than the choice of a candidate. See `Task.learned`."""
    is_likelier: bool = False
    """Whether it goes before the other families that suit the graph, if none of them passes."""
    lead: float = 0.0
    """By this much must a score beat all others, where wrong pixels also pass and yet change the answer."""
    order_lead: float = 0.0
    """By this much must a score beat that of the likelier order of the colours, where both orders pass."""


class Task:
    """One way to use a model: how a picture goes in, and what the outputs mean."""

    name: ClassVar[TaskName]
    needs: ClassVar[str]
    """The outputs that it can read, for a message."""
    has_classes: ClassVar[bool] = False

    def __init__(self, runner: ModelRunner) -> None:
        self.runner = runner
        self.settings = runner.settings
        self.learned = Settings()
        """What `score` has found out besides, such as the anchors. Labels must be a built-in list."""

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        """Whether such outputs are this task's, when nobody says what they are."""
        return False

    def family(self) -> Family:
        return Family(f"a model for the task {self.name.value}", USUAL)

    def score(self) -> float | None:
        """How right the model is about a sample picture with the present settings, from 0 to 1.

        None if no sample can tell. See tasks/trial/.
        """
        return None

    def fits(self, labels: Labels) -> bool:
        """Whether there are as many of these as the model has classes."""
        return False

    def size(self, picture: Picture) -> Size:
        return self.runner.size_for(picture.size)

    def usual_fit(self, size: Size) -> Fit:
        return Fit.STRETCH

    def framing(self, picture: Picture) -> Framing:
        size = self.size(picture)
        fit = self.settings.settled.fit
        if fit is None and (size != picture.size or self.settings.settled.size):
            fit = self.settings.settle("fit", self.usual_fit(size))
        return Framing.of(picture, size, fit or Fit.STRETCH)

    def blank(self, picture: Picture) -> Picture:
        """A picture with the size, the depth and the transparency that the result's will have. It takes no run."""
        return picture

    def request(self, size: Size, call: CallOptions) -> tuple[Mapping[str, Any], Sequence[Output]]:
        """What to feed besides the picture, and what to ask for."""
        return {}, self.runner.outputs

    def run(self, pictures: Sequence[Picture], call: CallOptions) -> list[Result]:
        """Pictures that the model sees at one size run as a batch."""
        framings = [self.framing(picture) for picture in pictures]
        results: dict[Framing, Result] = {}
        for size in dict.fromkeys(framing.size for framing in framings):
            alike = [framing for framing in framings if framing.size == size]
            try:
                live, wanted = self.request(size, call)
                feeds = [{self.runner.input: self.runner.shown(framing), **live} for framing in alike]
                lap("prepare")
                answers = self.runner.run_batch(feeds, wanted, size)
            except ShapeError:
                self.runner.layout(size)  # Says which size the graph is built for, if that is the fault.
                raise
            results |= {x: self.decode(outputs, x, call) for x, outputs in zip(alike, answers, strict=True)}
            lap("decode")
        return [results[framing] for framing in framings]

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Result:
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
            raise not_finite(name)
    return outputs


def not_finite(name: str) -> Error:
    return Error(f"the output {name} holds NaN or infinity: check --mean and --norm, or try --precision fp32")
