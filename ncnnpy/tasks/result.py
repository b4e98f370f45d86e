"""What all results share: they become JSON, a table, a picture or a file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.drawing import Canvas
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.writing import write_picture
from ncnnpy.tasks.saving import save_outputs


@dataclass(frozen=True, eq=False)
class Result:
    """What a model said about one input."""

    task: str
    outputs: Mapping[str, Array] = field(repr=False)
    """The model's own arrays, by blob name."""
    _picture: Picture | None = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """Plain lists, numbers and text, as `ncnnpy run --json` prints them."""
        return {"task": self.task, **self._json()}

    def draw(self) -> Image.Image:
        """The answer as a picture: for most tasks, the input with the answer drawn on it."""
        return self._drawn().to_image()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the drawn picture, in the format of the file's extension, or the raw outputs to a .npz."""
        file = Path(path)
        if file.suffix.lower() != ".npz":
            write_picture(self._drawn(), file)
        elif self.outputs:
            save_outputs(self.outputs, file)
        else:
            raise InputError(f"cannot write {file}: this result is a picture; for the arrays, use the task raw")

    def _json(self) -> dict[str, Any]:
        """The task's own keys."""
        raise NotImplementedError

    def _rows(self) -> list[tuple[str, ...]]:
        """The answer for a person, as the cells of a table."""
        raise NotImplementedError

    def _paint(self, canvas: Canvas) -> None:
        raise InputError(f"the task {self.task} has nothing to draw: write a .npz, or name another --task")

    def _drawn(self) -> Picture:
        if self._picture is None:
            raise InputError("there is no picture to draw on: write a .npz")
        canvas = Canvas(self._picture)
        self._paint(canvas)
        return canvas.finish()


# What commands and jobs need of a result. As members of `Result` these would be public.


def table_of(result: Result) -> list[tuple[str, ...]]:
    return result._rows()  # noqa: SLF001


def picture_of(result: Result) -> Picture:
    """What `draw` gives, at its full depth."""
    return result._drawn()  # noqa: SLF001
