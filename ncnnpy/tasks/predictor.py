"""A model with its settings: give it a picture, and it gives an answer."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ncnnpy.net import Net
from ncnnpy.tasks.inputs import Source
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task_runner import TaskRunner


class Predictor:
    """Runs a model on pictures, and reads its outputs.

    `model` is a .param, its .bin, their folder, or a loaded `Net`. `settings` have the names and values of the flags
    of `ncnnpy run`, such as `size=(640, 480)` or `conf=0.5`, and go before the model's card. `memory` caps the device
    memory, in bytes or as "256M". Each guess is told to `note` once, by default as a warning of the logger "ncnnpy".
    `progress` gets the number of tiles that are done, and of all.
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
        **settings: Any,
    ) -> None:
        note = note or logging.getLogger("ncnnpy").warning
        self._tasks = TaskRunner(
            model, device=device, precision=precision, memory=memory, note=note, progress=progress, **settings
        )
        self.net = self._tasks.net

    def __call__(self, source: Source) -> Result:
        """The result for a picture: a path, a Pillow image, or an (h, w, c) array of RGB in uint8 or uint16.

        Arrays that are ready for the model come as a .npy or .npz file, or in a mapping from the inputs' names.
        """
        return self._tasks.predict(source)

    def save_card(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the settings, with the guesses so far, as a model card: by default the one beside the model."""
        return self._tasks.save_card(path)
