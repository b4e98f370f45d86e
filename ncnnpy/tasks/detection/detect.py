"""Detection: a head's candidates, thinned out and brought back to the picture. Masks, poses and angles build on it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.layers.common.boxes import ranked, suppress
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.runtime.request import Output
from ncnnpy.settings.labels import BUILT_IN, Labels
from ncnnpy.settings.settings import Fit, Size, TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.heads import HEAD_NAMES, find_head, fitting_heads
from ncnnpy.tasks.detection.heads.head import Candidates, Head
from ncnnpy.tasks.detection.heads.screen import THRESHOLD
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Outputs, ends_in_boxes
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import CallOptions, Family, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

MOST_BOXES = 300
MOST_CANDIDATES = 30000
LARGEST_STRIDE = 32
HIGHEST_SCORE = 1.01
"""A probability may pass 1 by a rounding."""


@dataclass(frozen=True, eq=False)
class Detections(Result):
    boxes: tuple[Box, ...]
    """The best first."""
    text: str | None = None
    """In a chain that reads text, the lines in reading order."""

    def _json(self) -> dict[str, Any]:
        return {"boxes": [box.to_json() for box in self.boxes]}

    def _rows(self) -> list[tuple[str, ...]]:
        rows = [(f"{x.score:.4f}", str(x.index), x.label, " ".join(f"{v:.0f}" for v in x.xyxy)) for x in self.boxes]
        return list(rows) or [("nothing found",)]

    def _paint(self, canvas: Canvas) -> None:
        for box in reversed(self.boxes):
            x1, y1, x2, y2 = box.xyxy
            if box.mask:
                canvas.tint(box.mask.patch, box.mask.corner, box.index)
            canvas.outline(box.corners or [(x1, y1), (x2, y1), (x2, y2), (x1, y2)], box.index)
            if box.keypoints:
                canvas.skeleton(box.keypoints)
        for box in reversed(self.boxes):
            top = min(box.corners, key=lambda point: point[1]) if box.corners else box.xyxy[:2]
            canvas.tag(f"{box.label} {box.score:.2f}", top, box.index)


class Detect(Task):
    name = TaskName.DETECT
    needs = f"the outputs of a known --head ({', '.join(head.value for head in HEAD_NAMES)}) at this --size"
    has_classes = True

    def __init__(self, runner: ModelRunner) -> None:
        super().__init__(runner)
        # A head's screen is part of a plan's key, so every run at one size must ask for the same one.
        self._heads: dict[Size, Head | None] = {}
        self._box_layer = next((layer for layer in runner.net.layers if ends_in_boxes({layer.type})), None)

    @classmethod
    def suits(cls, layout: OutputLayout) -> bool:
        head = find_head(layout)
        return head is not None and head.task is cls.name

    def fits(self, labels: Labels) -> bool:
        counts = {self.objects(head) for head in self.heads(self.runner.layout())} - {0}
        return not counts.isdisjoint({len(labels.names), len(labels.names) - self.background})

    def family(self) -> Family:
        from ncnnpy.tasks.detection.trial import family_of

        heads = self.heads(self.runner.layout())
        return family_of(self, heads) if heads else super().family()

    def score(self) -> float | None:
        from ncnnpy.tasks.detection.trial import best_reading

        if self.name is TaskName.OBB or not self.heads(self.runner.layout()):
            return None
        score, self.learned = best_reading(self)
        return score

    def heads(self, layout: OutputLayout) -> list[Head]:
        """Those that fit, and that this task can read."""
        return [head for head in fitting_heads(layout) if self._reads(head)]

    @property
    def background(self) -> int:
        """How many classes come before the objects'."""
        return int(self._box_layer is not None and self._box_layer.type == "DetectionOutput")

    def objects(self, head: Head) -> int:
        """The number of classes without the background, or 0 if it is unknown."""
        last = self._box_layer
        return head.classes or (max(last.params["num_class"] - self.background, 0) if last else 0)

    def size(self, picture: Picture) -> Size:
        return self.runner.size_for(picture.size, LARGEST_STRIDE)

    def usual_fit(self, size: Size) -> Fit:
        return self._checked(self.head(size), lambda: self.runner.layout(size)).habits.fit

    def head(self, size: Size) -> Head | None:
        if size not in self._heads:
            self._heads.setdefault(size, find_head(self.runner.layout(size)))
        return self._heads[size]

    def request(self, size: Size, call: CallOptions) -> tuple[Mapping[str, Any], Sequence[Output]]:
        head = self.head(size)
        if head is None or head.screen is None:
            return super().request(size, call)
        raw = self.runner.outputs if call.outputs is not False else [head.prototypes] if head.prototypes else []
        return {THRESHOLD: np.array([self.threshold(head.habits.conf, call)], np.float32)}, [*raw, head.screen]

    def threshold(self, usual: float, call: CallOptions) -> float:
        return self.settings.settle("conf", usual) if call.conf is None else call.conf

    def decode(self, outputs: Outputs, framing: Framing | None, call: CallOptions) -> Result:
        framing = self.seen(framing)
        raw = {blob: array for blob, array in outputs.items() if isinstance(blob, str)}
        layout = partial(self.runner.layout_of, raw, framing.size)
        # The shape of what a host layer gives may be known only now.
        head = self._checked(self.head(framing.size) or find_head(layout()), layout)
        self.settings.conclude("head", head.name)
        found = self._best(head, head.decode(outputs), call)
        if head.anchors and not head.anchors.given:
            self.settings.settle("anchors", head.anchors.choices[0])
            self._doubt("Nothing confirms that the usual anchors are this model's: give --anchors.")
        if len(found.scores) and found.scores[0] > HIGHEST_SCORE:
            raise InputError(f"the model's scores are not probabilities, as {head.name.value}'s are: check --head")
        classes = found.classes.tolist()
        names = self._names(head, classes)
        xyxy = framing.to_picture(found.boxes.reshape(-1, 2, 2)).clip(0, framing.picture.size).reshape(-1, 4).tolist()
        plain = zip(classes, found.scores.tolist(), xyxy, strict=True)
        boxes = [Box(index, names[index], score, tuple(corners)) for index, score, corners in plain]
        prototypes = raw[head.prototypes] if head.prototypes else None
        return Detections(
            self.name.value, raw, framing.picture, tuple(self.complete(boxes, found, prototypes, framing))
        )

    def complete(
        self, boxes: list[Box], found: Candidates, prototypes: Array | None, framing: Framing
    ) -> Iterator[Box]:
        """The boxes with what the task adds to them."""
        if not found.extras.shape[1] or not self._gives_faces(framing.size):
            return iter(boxes)
        return with_keypoints(boxes, found.extras.reshape(len(boxes), found.extras.shape[1] // 3, 3), framing)

    def _gives_faces(self, size: Size) -> bool:
        return (head := self.head(size)) is not None and head.task is TaskName.DETECT

    def survivors(self, found: Candidates, iou: float) -> Array:
        """The rows, of candidates ranked best first, that no better one of their class overlaps by over `iou`."""
        apart = found.boxes + found.classes[:, None] * float(found.boxes.max() - found.boxes.min() + 1)
        with np.errstate(invalid="ignore"):
            return suppress(apart, np.arange(len(apart)), iou, MOST_BOXES)

    def _reads(self, head: Head) -> bool:
        # Masks and keypoints may be passed over, but an angle changes what the box is.
        return head.task is self.name or (self.name is TaskName.DETECT and head.task is not TaskName.OBB)

    def _doubt(self, sentence: str) -> None:
        """A model that failed its trial has its doubt already."""
        if not self.settings.doubts:
            self.settings.doubt(sentence)

    def _checked(self, head: Head | None, layout: Callable[[], OutputLayout]) -> Head:
        if head is None or not self._reads(head):
            raise self.unreadable(layout())
        return head

    def _best(self, head: Head, found: Candidates, call: CallOptions) -> Candidates:
        wanted = found.scores > self.threshold(head.habits.conf, call)
        if call.classes is not None:
            numbers = [entry for entry in call.classes if not isinstance(entry, str)]
            names = self._names(head, found.classes[wanted].tolist(), max(numbers, default=0))
            wanted &= np.isin(found.classes, call.indices(names))
        order = ranked(found.scores)
        found = found[order[wanted[order]][:MOST_CANDIDATES]]
        iou = self.settings.given.iou if head.habits.iou is None else self.settings.settle("iou", head.habits.iou)
        return found if iou is None or not len(found.scores) else found[self.survivors(found, iou)[:MOST_BOXES]]

    def _names(self, head: Head, found: Sequence[int], asked: int = 0) -> Sequence[str]:
        """If the number of classes is unknown, the names go up to the highest that was found or `asked` for."""
        labels, objects = self.settings.given.labels, self.objects(head)
        count = objects + self.background
        if not objects:
            count = len(labels.names) if labels else min(int(max([asked, *found])) + 1, MOST_CANDIDATES)
        if found and not 0 <= min(found) <= max(found) < count:
            raise InputError(f"the model gives classes outside 0 to {count - 1}: check --labels and --head")
        if not labels and objects != BUILT_IN["coco"]:
            return self.settings.names(count)
        if not labels:
            self._doubt("The classes have COCO's names only because there are 80 of them: give --labels.")
        if self.background and (not labels or len(labels.names) == count - 1):  # A list may leave it out.
            return ("background", *self.settings.names(count - 1, usual="coco"))
        return self.settings.names(count, usual="coco")


def with_keypoints(boxes: Sequence[Box], points: Array, framing: Framing) -> Iterator[Box]:
    """`points` has, for each box, rows of x and y in the model's input, and perhaps a score."""
    places = framing.to_picture(points[..., :2]).clip(0, framing.picture.size)
    scores = points[..., 2:] if points.shape[2] == 3 else np.ones((*points.shape[:2], 1))
    for box, rows in zip(boxes, np.concatenate([places, scores], axis=2).tolist(), strict=True):
        yield dataclasses.replace(box, keypoints=tuple(map(tuple, rows)))
