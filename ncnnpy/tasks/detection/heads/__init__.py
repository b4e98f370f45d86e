"""The ways in which detectors lay out their boxes. Each is recognised by its outputs' shapes and last layers."""

from __future__ import annotations

from collections.abc import Callable

from ncnnpy.settings.settings import HeadName, Size
from ncnnpy.tasks.detection.heads import layer, nanodet, ultralytics, yolo
from ncnnpy.tasks.detection.heads.head import Head
from ncnnpy.tasks.model_runner import OutputLayout

# Where no setting names the head, the first that fits is taken.
MATCHERS: dict[HeadName, Callable[[OutputLayout, Size], Head | None]] = {
    HeadName.LAYER: layer.match,
    HeadName.NANODET: nanodet.match,
    HeadName.YOLOX: yolo.match_yolox,
    HeadName.YOLOV5: yolo.match_yolov5,
    HeadName.ULTRALYTICS: ultralytics.match,
    HeadName.END_TO_END: ultralytics.match_end_to_end,
    HeadName.DB: lambda layout, size: None,  # A map of text has no candidates: see tasks/text/boxes.py.
}


def find_head(layout: OutputLayout) -> Head | None:
    if layout.size is None:
        return None
    matchers = [MATCHERS[layout.given.head]] if layout.given.head else MATCHERS.values()
    return next(filter(None, (match(layout, layout.size) for match in matchers)), None)
