"""The anchor-free heads of Ultralytics' YOLO models: as exported, cut off before decoding, or end to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.common.boxes import around
from ncnnpy.settings.labels import BUILT_IN
from ncnnpy.settings.recipes import BGR_UNIT, RGB_UNIT
from ncnnpy.settings.settings import HeadName, Size, TaskName
from ncnnpy.tasks.detection.heads.head import Candidates, Habits, Head, are_bare, cells, distances, pyramid_of
from ncnnpy.tasks.detection.heads.levels import levels_of
from ncnnpy.tasks.detection.heads.screen import Blobs, Screen, best
from ncnnpy.tasks.model_runner import OutputLayout, Outputs
from ncnnpy.tasks.scores import sigmoid
from ncnnpy.tasks.task import finite

HABITS = Habits("an Ultralytics YOLO model", Size(640, 640), (RGB_UNIT, BGR_UNIT), iou=0.7)
FACE_HABITS = replace(HABITS, family="a YOLOv8 face detector", iou=0.45)
END_TO_END_HABITS = replace(HABITS, family="an end-to-end YOLO model", iou=None)
FACE_KEYPOINTS = (5, 3)
EDGE_LOGITS = 64
HUMAN_KEYPOINTS = (17, 3)
MOST_FINAL_BOXES = 1000


def match(layout: OutputLayout, size: Size) -> Head | None:
    tables = {blob: shape for blob, shape in layout.shapes.items() if len(shape) == 2}
    if head := _by_level(layout, size):
        return head
    if not tables or len(layout.shapes) - len(tables) > 1:
        return None
    (blob, (rows, columns)), *others = tables.items()
    if not others and (strides := pyramid_of(size, columns)):
        if not are_bare(layout.endings[blob]):
            return _decoded(layout, blob)
        return _undecoded(layout, size, strides, [blob], lambda blobs: blobs[blob].transpose(1, 0), rows)
    strides = pyramid_of(size, rows)
    if not strides or len(others) > 1 or any(shape[0] != rows for _, shape in others):
        return None
    return _raw(layout, size, strides, list(tables))


def match_face(layout: OutputLayout, size: Size) -> Head | None:
    """The same with one class and five keypoints. By their shapes alone, those could be 15 more classes."""
    if layout.given.keypoints or layout.given.task not in (None, TaskName.DETECT):
        return None
    head = match(replace(layout, given=replace(layout.given, keypoints=FACE_KEYPOINTS)), size)
    if head is None or head.classes != 1 or head.task is not TaskName.POSE:
        return None
    return replace(head, name=HeadName.YOLOV8_FACE, habits=FACE_HABITS, task=TaskName.DETECT)


def match_end_to_end(layout: OutputLayout, size: Size) -> Head | None:
    """A row for each final box: its corners (or, if oriented, centre and size), score, class and extras."""
    tables = [(blob, shape) for blob, shape in layout.shapes.items() if len(shape) == 2]
    if len(tables) != 1 or len(layout.shapes) > 2:
        return None
    [(blob, (rows, columns))] = tables
    task, prototypes, extras = _extras(layout, looks_like_pose=columns == 6 + 51)
    if columns != 6 + extras or not (1 < rows <= MOST_FINAL_BOXES or layout.given.head):
        return None

    def decode(outputs: Outputs) -> Candidates:
        found = finite({blob: outputs[blob]})[blob]
        boxes = around(found[:, :2], found[:, 2:4]) if task is TaskName.OBB else found[:, :4]
        return Candidates(boxes, found[:, 4], found[:, 5].round().astype(np.intp), found[:, 6:])

    return Head(HeadName.END_TO_END, END_TO_END_HABITS, decode, None, None, task, prototypes)


def _decoded(layout: OutputLayout, blob: str) -> Head | None:
    """A column for each cell: centre and size in pixels, class probabilities, and extras."""
    values = layout.shapes[blob][0]
    task, prototypes, extras = _extras(layout, looks_like_pose=values == 4 + 1 + 51)
    classes = values - 4 - extras
    if classes < 1:
        return None
    screen = Screen([blob], lambda blobs: blobs[blob].transpose(1, 0), lambda rows: best(rows[:, 4 : 4 + classes]))

    def decode(outputs: Outputs) -> Candidates:
        rows = screen.kept(outputs).rows
        return Candidates.of(around(rows[:, :2], rows[:, 2:4]), rows[:, 4 : 4 + classes], rows[:, 4 + classes :])

    return Head(HeadName.ULTRALYTICS, HABITS, decode, classes, screen, task, prototypes)


def _by_level(layout: OutputLayout, size: Size) -> Head | None:
    """An output for each level, or one for its edges and one for its classes."""
    levels = levels_of(layout, size)
    if levels is None or len(levels.strides) < 3 or not all(map(are_bare, levels.endings)):
        return None
    order = sorted(range(len(levels.widths)), key=lambda i: levels.widths[i] != EDGE_LOGITS)
    first, *others = (levels.widths[i] for i in order)
    if not (first == EDGE_LOGITS and len(others) == 1 if others else first > EDGE_LOGITS):
        return None
    return _undecoded(
        layout, size, levels.strides, layout.shapes, lambda blobs: levels.table(blobs, order), sum(levels.widths)
    )


def _undecoded(
    layout: OutputLayout,
    size: Size,
    strides: Sequence[int],
    blobs: Iterable[str],
    table: Callable[[Blobs], Tensor],
    width: int,
) -> Head | None:
    """`table` has the extras too, so only its width tells of them."""
    own = replace(layout, shapes={blob: shape for blob, shape in layout.shapes.items() if blob not in blobs})
    extras = _extras(own, looks_like_pose=width == EDGE_LOGITS + 1 + 51)
    return _from_edges(layout, size, strides, list(blobs), table, width - extras[2], extras)


def _raw(layout: OutputLayout, size: Size, strides: Sequence[int], blobs: list[str]) -> Head | None:
    """A row for each cell: edges and class logits. A second output holds the extras."""
    task, prototypes, extras = _extras(layout, looks_like_pose=False)
    if len(blobs) == 2 and task in (TaskName.DETECT, TaskName.POSE) and not layout.given.keypoints:
        extras = min(layout.shapes[blob][1] for blob in blobs)
        task = TaskName.OBB if extras == 1 else TaskName.POSE
    blobs.sort(key=lambda blob: layout.shapes[blob][1] == extras)
    if [layout.shapes[blob][1] for blob in blobs[1:]] != ([extras] if extras else []):
        return None
    columns = layout.shapes[blobs[0]][1]
    return _from_edges(
        layout, size, strides, blobs, lambda x: concat(list(x.values()), 1), columns, (task, prototypes, extras)
    )


def _from_edges(
    layout: OutputLayout,
    size: Size,
    strides: Sequence[int],
    blobs: Sequence[str],
    table: Callable[[Blobs], Tensor],
    columns: int,
    besides: tuple[TaskName, str | None, int],
) -> Head | None:
    """`table` has a row for each cell: edges and classes in the first `columns`, and then the extras."""
    task, prototypes, extras = besides
    # An angle or a keypoint's score may come from a sigmoid while the classes do not.
    scored = blobs[:1] if extras else blobs
    are_logits = not any("Sigmoid" in layout.endings[blob] for blob in scored)
    # Since YOLO26 an edge is one number, and not a distribution.
    likely_classes = len(layout.given.labels.names) if layout.given.labels else BUILT_IN["coco"]
    edges = 4 if columns <= EDGE_LOGITS or columns == 4 + likely_classes else EDGE_LOGITS
    values_a_point = (layout.given.keypoints or HUMAN_KEYPOINTS)[1]
    if columns <= edges or (task is TaskName.POSE and extras % values_a_point):
        return None
    screen = Screen(blobs, table, lambda rows: best(rows[:, edges:columns], are_logits))

    def decode(outputs: Outputs) -> Candidates:
        places, rows = screen.kept(outputs)
        grid, steps = cells(size, strides, places)
        before, after = np.hsplit(distances(rows[:, :edges]), 2)
        shift, rest = (after - before) / 2, rows[:, columns:]
        if task is TaskName.OBB:
            rest = rest if edges == 4 else (sigmoid(rest) - 0.25) * np.pi
            shift = shift * np.cos(rest) + shift[:, ::-1] * (-1, 1) * np.sin(rest)
        elif task is TaskName.POSE:
            points = rest.reshape(len(rest), extras // values_a_point, values_a_point)
            rest = _keypoints(points, grid, steps, halved=edges != 4).reshape(rest.shape)
        boxes = around((grid + 0.5 + shift) * steps, (before + after) * steps)
        scores = rows[:, edges:columns]
        return Candidates.of(boxes, sigmoid(scores) if are_logits else scores, rest)

    return Head(HeadName.ULTRALYTICS, HABITS, decode, columns - edges, screen, task, prototypes)


def _keypoints(points: Array, grid: Array, steps: Array, halved: bool) -> Array:
    offsets = 2 * points[..., :2] if halved else points[..., :2] + 0.5
    places = (offsets + grid[:, None]) * steps[:, None]
    return np.concatenate([places, sigmoid(points[..., 2:])], axis=2)


def _extras(layout: OutputLayout, looks_like_pose: bool) -> tuple[TaskName, str | None, int]:
    """What a box has besides its scores: the task that it is for, the blob of mask prototypes, and how many values."""
    given = layout.given
    for blob, shape in layout.shapes.items():
        if len(shape) == 3:
            return TaskName.SEGMENT, blob, shape[0]
    if given.task is TaskName.OBB:
        return TaskName.OBB, None, 1
    if given.task is TaskName.POSE or given.keypoints or (looks_like_pose and given.task is None):
        points, values = given.keypoints or HUMAN_KEYPOINTS
        return TaskName.POSE, None, points * values
    return TaskName.DETECT, None, 0
