"""A model with its settings: give it a picture, and it gives an answer."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, cast, overload

from ncnnpy.errors import InputError
from ncnnpy.net import Net
from ncnnpy.runtime.streaming import in_flight
from ncnnpy.settings.keywords import SettingKeywords
from ncnnpy.tasks.inputs import Single, Source, one_picture, snapshot
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import ClipState
from ncnnpy.tasks.task_runner import TaskRunner, call_of

if TYPE_CHECKING:
    from typing_extensions import TypeVar, Unpack

    from ncnnpy.tasks.image.rendering import Rendering

    Answer = TypeVar("Answer", bound=Result, default=Any)
else:
    from typing import TypeVar

    Answer = TypeVar("Answer")

Classes: TypeAlias = "Iterable[int | str] | int | str | None"

_MAP_THREADS = min(max(os.cpu_count() or 1, 3), 8)
"""Decoding a photo takes longer than most models do, so there are more than the device needs."""


class Predictor(Generic[Answer]):
    """Runs a model on pictures, and reads its outputs. Any number of threads may use it at once.

    `model` is a .param, its .bin, their folder, the name of a pulled model, or a loaded `Net`. `settings` have the
    names and values of the flags of `ncnnpy run`, such as `size=(640, 480)` or `conf=0.5`, and go before the model's
    card. `arrays` is the order of the colours in pictures that are arrays: "bgr" for OpenCV's. `memory` caps the device
    memory, in bytes or as "256M". Each guess is told to `note` once, by default as a warning of the logger "ncnnpy".
    `progress` gets the number of tiles that are done, and of all.

    The kind of result depends on the model. To tell a type checker which it is, write `Predictor[Detections](...)`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Net,
        *,
        device: str = "auto",
        precision: str = "auto",
        memory: int | str | None = None,
        note: Callable[[str], None] | None = None,
        progress: Callable[[int, int], None] | None = None,
        arrays: Literal["rgb", "bgr"] = "rgb",
        **settings: Unpack[SettingKeywords],
    ) -> None:
        note = note or logging.getLogger("ncnnpy").warning
        self._tasks = TaskRunner(
            model,
            device=device,
            precision=precision,
            memory=memory,
            note=note,
            progress=progress,
            arrays=arrays,
            **settings,
        )
        self.net = self._tasks.net
        self._owns_net = self.net is not model
        self._closed = False

    @overload
    def __call__(self, source: Source, *, conf: float | None = None, classes: Classes = None) -> Answer: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(
        self, source: Sequence[Source], *, conf: float | None = None, classes: Classes = None
    ) -> list[Answer]: ...

    def __call__(self, source: Any, *, conf: float | None = None, classes: Classes = None) -> Any:
        """The result for a picture, or the results for a list of them, which run as a batch.

        A picture is a path, a file's bytes, an open file, a Pillow image, or an (h, w, c) array of uint8 or uint16. The
        result keeps that array, not a copy, to draw on. Arrays that are ready for the model come as a .npy or .npz
        file, or in a mapping from the inputs' names. `conf` goes before the setting for this call, and `classes` are
        the only ones to report, by index or by name.
        """
        self._check_open()
        if isinstance(source, list | tuple):
            return self._tasks.predict_all(source, call_of(conf, classes))
        return self._tasks.predict(source, call_of(conf, classes))

    def map(self, sources: Iterable[Source], *, conf: float | None = None, classes: Classes = None) -> Iterator[Answer]:
        """One result for each picture, lazily and in order, with several in flight. Arrays are copied as they come.

        A model with `state` takes them as the frames of one video.
        """
        self._check_open()
        if isinstance(sources, str | bytes | Mapping) or not isinstance(sources, Iterable):
            raise InputError(f"map takes a list or an iterator of pictures, not one {type(sources).__name__}")
        call, threads = call_of(conf, classes), _MAP_THREADS
        if self._tasks.wiring:
            call, threads = call._replace(clip=ClipState()), 1
        results = in_flight(lambda source: self._tasks.predict(source, call), map(snapshot, sources), threads)
        return cast("Iterator[Answer]", results)

    def between(self, first: Single, second: Single, time: float = 0.5) -> Rendering:
        """The frame between two pictures, by a model such as RIFE. `time` is 0 at the first and 1 at the second."""
        self._check_open()
        tasks = self._tasks
        return tasks.interpolator().between(one_picture(first, tasks.runner), one_picture(second, tasks.runner), time)

    def save_card(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the settings, with the guesses so far, as a model card: by default the one beside the model."""
        return self._tasks.save_card(path)

    def close(self) -> None:
        """Free the model's memory on the device. Results stay valid, and a `Net` that was passed in stays open."""
        self._closed = True
        if self._owns_net:
            self.net.close()
        for later in self._tasks.chain[1:]:
            later.net.close()

    def __enter__(self) -> Predictor[Answer]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("the predictor was closed; make a new one")
