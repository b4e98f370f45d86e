"""What all results share: they become JSON, a table, a picture or a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from PIL import Image

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.writing import write_picture
from ncnnpy.tasks.saving import Destination, check_quality, name_of, opened, suffix_for, write_outputs

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas


@dataclass(frozen=True, eq=False)
class Result:
    """What a model said about one input."""

    task: str
    outputs: Mapping[str, Array] = field(repr=False)
    """The model's own arrays, by blob name."""
    _picture: Picture | None = field(repr=False)
    doubts: list[str] = field(default_factory=list, kw_only=True)
    """Short sentences. There are none unless the answer rests on a guess that nothing confirmed."""

    def to_json(self) -> dict[str, Any]:
        """Plain lists, numbers and text, as `ncnnpy run --json` prints them."""
        return {"task": self.task, **self._json(), "doubts": list(self.doubts)}

    def draw(self) -> Image.Image:
        """The answer as a picture: for most tasks, the input with the answer drawn on it."""
        return self._drawn().to_image()

    def save(self, path: Destination, format: str | None = None, quality: int | None = None) -> None:  # noqa: A002
        """Write the drawn picture, or the raw outputs as a .npz, to a path, a binary buffer or an open file.

        `format`, such as "png", "jpg" or "npz", is by default the extension of the file's name. `quality`, from 1 to
        100, is for JPEG and WebP.
        """
        name, suffix = name_of(path), suffix_for(path, format)
        check_quality(quality, suffix)
        if suffix != ".npz":
            picture = self._drawn()
            with opened(path) as file:
                write_picture(picture, file, FORMATS[suffix], name, quality)
        elif self.outputs:
            with opened(path) as file:
                write_outputs(self.outputs, file)
        else:
            raise InputError(f"cannot write {name}: this result is a picture; for the arrays, use the task raw")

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
        from ncnnpy.pictures.drawing import Canvas

        canvas = Canvas(self._picture)
        self._paint(canvas)
        return canvas.finish()


# What commands and jobs need of a result. As members of `Result` these would be public.


def table_of(result: Result) -> list[tuple[str, ...]]:
    return result._rows()  # noqa: SLF001


def picture_of(result: Result) -> Picture:
    """What `draw` gives, at its full depth."""
    return result._drawn()  # noqa: SLF001
