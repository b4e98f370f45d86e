"""How a chain's answer is printed and drawn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ncnnpy.tasks.classify import Classification
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.result import Result, table_of
from ncnnpy.tasks.text.line import Text

if TYPE_CHECKING:
    from ncnnpy.pictures.drawing import Canvas


@dataclass(frozen=True, eq=False)
class ChainedDetections(Detections):
    def _json(self) -> dict[str, Any]:
        return super()._json() | ({} if self.text is None else {"text": self.text})

    def _rows(self) -> list[tuple[str, ...]]:
        if self.text:
            return [(line,) for line in self.text.split("\n")]
        rows = super()._rows()
        return [(*row, _summary(box.then)) for row, box in zip(rows, self.boxes, strict=False) if box.then] or rows

    def _paint(self, canvas: Canvas) -> None:
        Detections(self.task, {}, None, tuple(x for box in self.boxes for x in _shown(box)))._paint(canvas)  # noqa: SLF001


def _summary(result: Result) -> str:
    match result:
        case Classification(classes=[best, *_]):
            return f"{best.label} {best.score:.4f}"
        case Detections(text=str(text)):
            return text.replace("\n", " ")
        case Detections(boxes=[Box(keypoints=[*points])]):
            return f"{len(points)} points"
        case Detections(boxes=[*boxes]) if boxes:
            return ", ".join(box.label for box in boxes)
    return " ".join(table_of(result)[0])


def _shown(box: Box) -> list[Box]:
    """The boxes to draw for one. The second model's words or points take the place of its own."""
    match box.then:
        case Text(text=text, score=score):
            return [replace(box, label=text, score=score)]
        case Classification(classes=[best, *_]):
            return [replace(box, index=best.index, label=best.label, score=best.score)]
        case Detections(boxes=[Box(keypoints=[_, *_] as points, then=None)]):
            return [replace(box, keypoints=tuple(points))]
        case Detections(boxes=inner):
            return [*(x for each in inner for x in _shown(each)), box]
    return [box]
