"""Detection: a head's candidates, thinned out and brought back to the picture. Masks, poses and angles build on it."""

from __future__ import annotations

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
from ncnnpy.settings.labels import BUILT_IN
from ncnnpy.settings.settings import Fit, HeadName, Size, TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.heads import find_head
from ncnnpy.tasks.detection.heads.head import Candidates, Head
from ncnnpy.tasks.detection.heads.screen import THRESHOLD
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout, Outputs, ends_in_boxes
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import Call, Task

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas

MOST_BOXES = 300
MOST_CANDIDATES = 30000
LARGEST_STRIDE = 32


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
    needs = f"the outputs of a known --head ({', '.join(head.value for head in HeadName)}) at this --size"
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

    def size(self, picture: Picture) -> Size:
        return self.runner.size_for(picture.size, LARGEST_STRIDE)

    def usual_fit(self, size: Size) -> Fit:
        return self._checked(self.head(size), lambda: self.runner.layout(size)).fit

    def head(self, size: Size) -> Head | None:
        if size not in self._heads:
            self._heads.setdefault(size, find_head(self.runner.layout(size)))
        return self._heads[size]

    def request(self, size: Size, call: Call) -> tuple[Mapping[str, Any], Sequence[Output]]:
        head = self.head(size)
        if head is None or head.screen is None:
            return super().request(size, call)
        raw = self.runner.outputs if call.outputs is not False else [head.prototypes] if head.prototypes else []
        return {THRESHOLD: np.array([self.threshold(head.conf, call)], np.float32)}, [*raw, head.screen]

    def threshold(self, usual: float, call: Call) -> float:
        return self.settings.settle("conf", usual) if call.conf is None else call.conf

    def decode(self, outputs: Outputs, framing: Framing | None, call: Call) -> Result:
        framing = self.seen(framing)
        raw = {blob: array for blob, array in outputs.items() if isinstance(blob, str)}
        layout = partial(self.runner.layout_of, raw, framing.size)
        # The shape of what a host layer gives may be known only now.
        head = self._checked(self.head(framing.size) or find_head(layout()), layout)
        self.settings.conclude("head", head.name)
        if head.anchors:
            self.settings.settle("anchors", head.anchors)
        found = self._best(head, head.decode(outputs), call)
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
        return iter(boxes)

    def survivors(self, found: Candidates, iou: float) -> Array:
        """The rows, of candidates ranked best first, that no better one of their class overlaps by over `iou`."""
        apart = found.boxes + found.classes[:, None] * float(found.boxes.max() - found.boxes.min() + 1)
        with np.errstate(invalid="ignore"):
            return suppress(apart, np.arange(len(apart)), iou, MOST_BOXES)

    def _checked(self, head: Head | None, layout: Callable[[], OutputLayout]) -> Head:
        # Masks and keypoints may be passed over, but an angle changes what the box is.
        plain = self.name is TaskName.DETECT and head is not None and head.task is not TaskName.OBB
        if head is None or not (plain or head.task is self.name):
            raise self.unreadable(layout())
        return head

    def _best(self, head: Head, found: Candidates, call: Call) -> Candidates:
        wanted = found.scores > self.threshold(head.conf, call)
        if call.classes is not None:
            numbers = [entry for entry in call.classes if not isinstance(entry, str)]
            names = self._names(head, found.classes[wanted].tolist(), max(numbers, default=0))
            wanted &= np.isin(found.classes, call.indices(names))
        order = ranked(found.scores)
        found = found[order[wanted[order]][:MOST_CANDIDATES]]
        iou = self.settings.given.iou if head.iou is None else self.settings.settle("iou", head.iou)
        return found if iou is None or not len(found.scores) else found[self.survivors(found, iou)[:MOST_BOXES]]

    def _names(self, head: Head, found: Sequence[int], asked: int = 0) -> Sequence[str]:
        """If the number of classes is unknown, the names go up to the highest that was found or `asked` for."""
        labels, last = self.settings.given.labels, self._box_layer
        count = head.classes or (max(last.params["num_class"], 0) if last else 0)
        if not count:
            count = len(labels.names) if labels else min(int(max([asked, *found])) + 1, MOST_CANDIDATES)
        if found and not 0 <= min(found) <= max(found) < count:
            raise InputError(f"the model gives classes outside 0 to {count - 1}: check --labels and --head")
        if last and last.type == "DetectionOutput":
            # A list for SSD may leave out the background.
            listed = len(labels.names) if labels else BUILT_IN["coco"]
            if listed == count - 1:
                return ("background", *self.settings.names(listed, usual="coco"))
        return self.settings.names(count, usual="coco")
