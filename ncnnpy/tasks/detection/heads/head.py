"""What a head is, and the grids and formulas that several of them share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.settings.settings import Fit, HeadName, Settings, Size, TaskName
from ncnnpy.tasks.detection.heads.screen import Screen
from ncnnpy.tasks.model_runner import Outputs
from ncnnpy.tasks.scores import softmax

STRIDES = (4, 8, 16, 32, 64, 128)
PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


@dataclass(frozen=True)
class Candidates:
    """Possible objects, one to a row, in pixels of the model's input."""

    boxes: Array  # x1, y1, x2, y2; of an oriented box, before it is turned about its centre.
    scores: Array
    classes: Array
    extras: Array  # Mask coefficients, keypoints or an angle; or no columns.

    def __getitem__(self, rows: Array) -> Candidates:
        return Candidates(self.boxes[rows], self.scores[rows], self.classes[rows], self.extras[rows])

    @staticmethod
    def of(boxes: Array, class_scores: Array, extras: Array | None = None) -> Candidates:
        """Each box with its best class."""
        extras = boxes[:, :0] if extras is None else extras
        return Candidates(boxes, class_scores.max(axis=1), class_scores.argmax(axis=1), extras)


@dataclass(frozen=True)
class Habits:
    """How the members of a family are used, if nothing says otherwise."""

    family: str  # For a sentence: "an SCRFD face detector".
    size: Size
    recipes: tuple[Settings, ...]  # The likeliest first.
    fit: Fit = Fit.LETTERBOX
    conf: float = 0.25
    iou: float | None = 0.45  # None if the model thins out its boxes itself.


@dataclass(frozen=True)
class Head:
    """One way to read a detector's outputs for one input size."""

    name: HeadName
    habits: Habits
    decode: Callable[[Outputs], Candidates]
    classes: int | None  # None if the shapes do not say.
    screen: Screen | None = None  # What `decode` reads. None if the model picks its candidates itself.
    task: TaskName = TaskName.DETECT  # What the extras are for. Those of a plain detector are a face's keypoints.
    prototypes: str | None = None  # The blob that masks are mixed from.
    anchors: Anchors | None = None


@dataclass(frozen=True)
class Anchors:
    """The boxes that a model's own are measured against. Its graph does not hold them."""

    count: int
    given: tuple[float, ...] | None
    known: Iterable[tuple[float, ...]]  # Widths and heights, from the finest level on. The likeliest set first.

    @property
    def choices(self) -> list[tuple[float, ...]]:
        return [self.given] if self.given else [sides for sides in self.known if len(sides) == 2 * self.count]

    @cached_property
    def sides(self) -> Array:
        """(count, 2), of the first choice."""
        if not self.choices or len(self.choices[0]) != 2 * self.count:
            raise InputError(f"the model's {self.count} anchors need {2 * self.count} numbers in --anchors")
        return np.reshape(self.choices[0], (-1, 2)).astype(np.float32)


def squares(*sides: float) -> tuple[float, ...]:
    return tuple(side for side in sides for _ in "wh")


def grid_shape(size: Size, stride: int) -> tuple[int, int]:
    return -(-size.height // stride), -(-size.width // stride)


def distinct_strides(size: Size) -> list[int]:
    """The usual strides, without those whose grid is no smaller than the one before."""
    return [stride for stride in STRIDES if grid_shape(size, stride) != grid_shape(size, stride // 2)]


def cell_count(size: Size, strides: Iterable[int]) -> int:
    return sum(rows * columns for rows, columns in (grid_shape(size, stride) for stride in strides))


def pyramid_of(size: Size, count: int, choices: Iterable[Sequence[int]] = PYRAMIDS) -> Sequence[int] | None:
    """The strides whose grids have `count` cells in all."""
    return next((strides for strides in choices if cell_count(size, strides) == count), None)


def cells(size: Size, strides: Iterable[int], places: Array) -> tuple[Array, Array]:
    """The (n, 2) columns and rows of the cells at `places`, which count grid after grid, and their (n, 1) strides."""
    found = _all_cells(size, tuple(strides))[places]
    return found[:, :2], found[:, 2:]


@lru_cache(maxsize=16)
def _all_cells(size: Size, strides: tuple[int, ...]) -> Array:
    grids = ((np.indices(grid_shape(size, stride))[::-1].reshape(2, -1).T, stride) for stride in strides)
    return np.vstack([np.insert(grid, 2, stride, axis=1) for grid, stride in grids]).astype(np.float32)


def distances(logits: Array) -> Array:
    """Cells to the left, top, right and bottom edges, each the mean of a distribution over 0, 1, 2 and so on."""
    bins = logits.shape[1] // 4
    return logits if bins == 1 else softmax(logits.reshape(-1, 4, bins)) @ np.arange(bins, dtype=np.float32)


def reaching(origins: Array, reach: Array) -> Array:
    """The boxes whose left, top, right and bottom edges are this far from `origins`."""
    return np.concatenate([origins - reach[:, :2], origins + reach[:, 2:]], axis=1)


def grown(logarithms: Array) -> Array:
    """Bounded, so that a wild value cannot overflow."""
    return np.asarray(np.exp(logarithms.clip(max=20)))


def keypoints(offsets: Array, origins: Array, units: Array, scores: Array | None = None) -> Array:
    """Rows of x, y, score, x, y, score and so on, from rows of x, y, x, y that count `units` from `origins`."""
    points = np.ones((len(offsets), offsets.shape[1] // 2, 3), np.float32)
    points[..., :2] = origins[:, None] + offsets.reshape(*points.shape[:2], 2) * units[:, None]
    if scores is not None:
        points[..., 2] = scores
    return points.reshape(len(points), 3 * points.shape[1])


def scored_keypoints(values: Array, origins: Array, units: Array) -> Array:
    """The same from rows of x, y, score, x, y, score."""
    return keypoints(np.delete(values, np.s_[2::3], axis=1), origins, units, values[:, 2::3])


def are_bare(endings: Iterable[str]) -> bool:
    """Whether such last layers leave the boxes as the convolutions gave them. Decoding would take arithmetic."""
    return all(name.startswith("Convolution") or name == "Sigmoid" for name in endings)
