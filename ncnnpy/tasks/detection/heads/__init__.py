"""The ways in which detectors lay out their boxes. Each is recognised by its outputs' shapes and last layers."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator

from ncnnpy.settings.settings import HeadName
from ncnnpy.tasks.detection.heads.head import Head
from ncnnpy.tasks.model_runner import OutputLayout

# Of the heads that fit, a trial picks the one that reads its picture best. If none does, the first is taken.
_MATCHERS = {
    HeadName.LAYER: "layer:match",
    HeadName.RETINAFACE: "retinaface:match",
    HeadName.SCRFD: "scrfd:match",
    HeadName.YUNET: "yunet:match",
    HeadName.CENTERFACE: "centerface:match",
    HeadName.DBFACE: "dbface:match",
    HeadName.MEDIAPIPE: "mediapipe:match",
    HeadName.PRIORS: "priors:match",
    HeadName.FASTESTDET: "fastestdet:match",
    HeadName.YOLO_FASTESTV2: "yolo_fastestv2:match",
    HeadName.NANODET: "nanodet:match",
    HeadName.PICODET: "nanodet:match_picodet",
    HeadName.YOLOV6: "yolov6:match",
    HeadName.YOLOX: "yolox:match",
    HeadName.YOLOV5: "yolov5:match",
    HeadName.YOLOV5_FACE: "yolov5:match_face",
    HeadName.ULTRALYTICS: "ultralytics:match",
    HeadName.YOLOV8_FACE: "ultralytics:match_face",
    HeadName.END_TO_END: "ultralytics:match_end_to_end",
}
HEAD_NAMES = tuple(_MATCHERS)


def fitting_heads(layout: OutputLayout) -> list[Head]:
    """The likeliest first. Labels that are given rule out heads with another number of classes, if any is left."""
    heads, labels = list(_matches(layout)), layout.given.labels
    return [head for head in heads if not labels or head.classes in (None, len(labels.names))] or heads


def find_head(layout: OutputLayout) -> Head | None:
    return next(iter(fitting_heads(layout)), None)


def _matches(layout: OutputLayout) -> Iterator[Head]:
    for name, matcher in _MATCHERS.items():
        is_wanted = layout.size is not None and layout.given.head in (None, name)
        if is_wanted and (head := pkgutil.resolve_name(f"{__name__}.{matcher}")(layout, layout.size)):
            yield head
