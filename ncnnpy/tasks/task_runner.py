"""From an input to its result: choosing the task, and running it. `Predictor` is the part of this that programs get."""

from __future__ import annotations

import contextlib
import difflib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncnnpy.errors import Error, InputError
from ncnnpy.format.locate import find_param
from ncnnpy.laps import lap
from ncnnpy.net import Net, engine_of, load
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.writing import check_fits
from ncnnpy.runtime.engine import Feed
from ncnnpy.settings.card import card_path, write_card
from ncnnpy.settings.known import known_settings, later_models
from ncnnpy.settings.labels import labels_from
from ncnnpy.settings.resolved import ResolvedSettings
from ncnnpy.settings.scope import FOR_PICTURES, refuse_unused
from ncnnpy.settings.settings import PARSERS, HeadName, Settings, TaskName, parse_bytes, parse_value
from ncnnpy.tasks.inputs import Source, take
from ncnnpy.tasks.knowledge import Knowledge
from ncnnpy.tasks.model_runner import ModelRunner, Outputs, Progress
from ncnnpy.tasks.registry import reader_for, readers_that_suit
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, Task

if TYPE_CHECKING:
    from ncnnpy.tasks.recurrent.wiring import Wiring
    from ncnnpy.tasks.several.interpolation import Interpolator
    from ncnnpy.tasks.several.named import NamedPictures

_NO_TASK = f"the outputs are left raw, since they suit no other --task: {', '.join(x.value for x in TaskName)}"


class TaskRunner:
    """A model with its settings, for any number of threads. The arguments are those of `Predictor`.

    `known` stands in for the card of a model that is loaded already.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Net,
        *,
        note: Callable[[str], None],
        device: str = "auto",
        precision: str = "auto",
        memory: int | str | None = None,
        progress: Progress | None = None,
        arrays: str = "rgb",
        known: Settings | None = None,
        **settings: Any,
    ) -> None:
        if str(arrays).lower() not in ("rgb", "bgr"):
            raise InputError(f"arrays must be 'rgb' or 'bgr', not {arrays!r}")
        given = Settings(**{name: _setting(name, value) for name, value in settings.items()}).over(known or Settings())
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
        self.knowledge = Knowledge(engine_of(model).model, self.settings, self._param)
        self.runner = ModelRunner(model, self.settings, cap, progress, arrays.lower() == "bgr")
        self._tasks: dict[TaskName, Task] = {}
        self._first = threading.Lock()
        self._is_settled = False
        self.chain = [self]
        """This model, and those that run after it."""
        if given.then and given.task is not TaskName.RAW:
            param, _ = later_models(given)[0]
            device = device if self._param else model.device.id
            where: dict[str, Any] = {"device": device, "precision": precision, "memory": memory, "arrays": arrays}
            self.chain += TaskRunner(param, note=lambda message: note(f"{param}: {message}"), **where).chain

    def predict_for(self, source: Source, target: Path | None, picture: Picture | None = None) -> Result:
        """For a result that goes to the file `target`, if to any. What that cannot hold is refused before the work.

        `picture` is what `source` holds, if it has been read already.
        """
        taken, suffix = take(picture or source, self.runner), target.suffix.lower() if target else ""
        if suffix in FORMATS and isinstance(taken, Picture):
            self.check_alpha(FORMATS[suffix].alpha, str(target))
            with self._first:
                check_fits(self.picture_task().blank(taken), FORMATS[suffix], str(target))
        return self._in_turn([taken], [source], CallOptions(outputs=suffix == ".npz"))[0]

    def predict(self, source: Source | Picture, call: CallOptions | None = None) -> Result:
        return self.predict_all([source], call or CallOptions())[0]

    def predict_all(self, sources: Sequence[Source | Picture], call: CallOptions) -> list[Result]:
        """Inputs of one size run as a batch."""
        taken = [take(source, self.runner) for source in sources]
        lap("read")
        return self._in_turn(taken, sources, call)

    def _in_turn(self, taken: Sequence[Picture | Feed], sources: Sequence[object], call: CallOptions) -> list[Result]:
        if not self._is_settled:
            # The first input settles the guesses and makes the plan, so it goes alone.
            with self._first:
                if not self._is_settled:
                    results = self._answers(taken, sources, call)
                    self._is_settled = bool(results)
                    return results
        return self._answers(taken, sources, call)

    def picture_task(self) -> Task:
        """The task that a picture gets. It does not depend on the picture."""
        if self.wiring:
            return self._recurrent
        self.knowledge.verdict(self.runner)
        name = self.settings.given.task
        assert name
        if name is not TaskName.IMAGE and not self._is_settled:
            refuse_unused(self.settings.stated, FOR_PICTURES, f"--task image, and this model's task is {name.value}")
        return self._chained if self.chain[1:] else self._named(name)

    @cached_property
    def wiring(self) -> Wiring | None:
        """How the model carries state from frame to frame, if it does."""
        if len(self.net.inputs) == 1 and not self.settings.given.state:
            return None
        from ncnnpy.tasks.recurrent.wiring import find_wiring

        return find_wiring(self.runner.engine.model, self.settings.given.state)

    @cached_property
    def _recurrent(self) -> Task:
        from ncnnpy.tasks.recurrent.recurrent import Recurrent

        assert self.wiring
        return Recurrent(self.runner, self.wiring, self._named)

    @cached_property
    def _chained(self) -> Task:
        from ncnnpy.tasks.chain.chain import Chain

        given = self.settings.given
        first = self._named(TaskName.DETECT if given.head is HeadName.DB else given.task or TaskName.DETECT)
        return Chain(first, self.chain[1].picture_task(), str(given.then))

    def check_alpha(self, has_alpha: bool, name: str) -> None:
        """Without its alpha, a cut-out would be the picture that went in. `name` is the file's."""
        if self.settings.given.cutout and not has_alpha:
            raise InputError(f"--cutout needs transparency, which {name} cannot hold: write PNG, WebP or TIFF")

    @cached_property
    def named_pictures(self) -> NamedPictures:
        from ncnnpy.tasks.several.named import NamedPictures

        return NamedPictures(self.runner)

    def interpolator(self) -> Interpolator:
        return self.named_pictures.needed_interpolator()

    def guesses(self) -> dict[str, Any]:
        """The settings for pictures that the user did not state."""
        with contextlib.suppress(Error):  # Each input reports that for itself.
            self.picture_task()
        later = {"guessed for the chain": self.chain[1].guesses()} if self.chain[1:] else {}
        return self.knowledge.guesses() | later

    def feed(self, source: Source) -> dict[str, Any]:
        """What the model is fed for `source` if it runs in one piece, in a form that every device takes."""
        taken = take(source, self.runner)
        if isinstance(taken, Picture):
            taken = {self.runner.input: self.picture_task().framing(taken)}
        feed = {blob: self.runner.feed(x.pixels(), blob) if isinstance(x, Framing) else x for blob, x in taken.items()}
        self.settings.state()
        return feed

    def save_card(self, path: str | os.PathLike[str] | None = None) -> Path:
        if path is None and self._param is None:
            raise InputError("a Net does not know its file: give the path of the card")
        file = card_path(self._param) if path is None and self._param else Path(path or "")
        write_card(self.settings.settled, file)
        return file

    def _answers(self, taken: Sequence[Picture | Feed], sources: Sequence[object], call: CallOptions) -> list[Result]:
        pictures = [(x, source) for x, source in zip(taken, sources, strict=True) if isinstance(x, Picture)]
        feeds = [x for x in taken if not isinstance(x, Picture)]
        try:
            of_pictures = iter(self._of_pictures(pictures, call) if pictures else ())
            of_feeds = iter(self._of_feeds(feeds, call) if feeds else ())
            return [next(of_pictures if isinstance(x, Picture) else of_feeds) for x in taken]
        finally:
            self.settings.state()

    def _of_pictures(self, pictures: Sequence[tuple[Picture, object]], call: CallOptions) -> list[Result]:
        task = self.picture_task()
        if call.outputs and task.name is TaskName.IMAGE and not self.wiring:
            task = self._named(TaskName.RAW)
        for picture, source in pictures:
            if task.name is not TaskName.IMAGE and picture.is_transparent:
                name = source if isinstance(source, str | os.PathLike) else "the picture"
                self.settings.remark(f"{name} has transparent pixels: the model sees the colours under them")
        results = _able(task, call).run([picture for picture, _ in pictures], call)
        if task.name is TaskName.RAW and not (call.outputs or self.settings.stated.task):
            self.settings.remark(_NO_TASK)
        for result in results:
            result.doubts[:0] = self.settings.doubts
        return results

    def _of_feeds(self, feeds: Sequence[Feed], call: CallOptions) -> list[Result]:
        if self.chain[1:]:
            raise InputError("--then needs one picture as its input, to cut the boxes out of")
        if any(isinstance(x, Framing) for feed in feeds for x in feed.values()):
            return self.named_pictures.results(feeds, call, self._decoded)
        return self._decoded(feeds, call)

    def _decoded(self, feeds: Sequence[Feed], call: CallOptions) -> list[Result]:
        runner = self.runner
        ready = [
            {blob: runner.shown(x, blob) if isinstance(x, Framing) else x for blob, x in feed.items()} for feed in feeds
        ]
        return [
            _able(self._array_task(outputs), call).decode(outputs, None, call)
            for outputs in runner.run_batch(ready, runner.outputs)
        ]

    def _array_task(self, outputs: Outputs) -> Task:
        name = self.settings.stated.task or readers_that_suit(self.runner.layout_of(outputs))[0].name
        if name is TaskName.RAW and not self.settings.stated.task:
            self.settings.remark(_NO_TASK)
        return self._named(name)

    def _named(self, name: TaskName) -> Task:
        return self._tasks.get(name) or self._tasks.setdefault(name, reader_for(name, self.runner)(self.runner))


def call_of(conf: float | None, classes: Iterable[int | str] | int | str | None) -> CallOptions:
    """The arguments of one call, checked."""
    if classes is None:
        return CallOptions(_setting("conf", conf))
    listed = [classes] if isinstance(classes, str) or not isinstance(classes, Iterable) else list(classes)
    if not all(isinstance(entry, str | Integral) for entry in listed):
        raise InputError(f"classes are given by index or by name, not as {classes!r}")
    return CallOptions(_setting("conf", conf), frozenset(listed))


def _able(task: Task, call: CallOptions) -> Task:
    if call.classes is not None and not task.has_classes:
        raise InputError(f"the task {task.name.value} has no classes to choose from")
    return task


def _setting(name: str, value: Any) -> Any:
    if name not in PARSERS and name != "labels":
        known = [*PARSERS, "labels"]
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"there are {', '.join(known)}"
        raise InputError(f"there is no setting {name!r}: {hint}")
    if value is None:
        return None
    if name == "then" and not isinstance(value, str | os.PathLike):
        raise InputError(f"then is the path or the name of a model, not a {type(value).__name__}")
    try:
        return labels_from(value, "the list of labels") if name == "labels" else parse_value(name, value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
