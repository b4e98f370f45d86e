"""What the second model of a chain sees of each box, and its answer in pixels of the whole picture."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.window import Window
from ncnnpy.settings.settings import Size, TaskName
from ncnnpy.tasks.detection.boxes import Box, Mask
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.points.alignment import aligned
from ncnnpy.tasks.points.points import Points
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.task import Task

TALL = 1.5
"""A turned box that is this many times as high as it is wide holds text that runs up or down."""
FACE_KEYPOINTS = (5, 6)
"""Detectors of faces give this many, and the eyes first."""


def window_for(box: Box, task: Task) -> Window:
    """The part of the picture that models for this task are trained to get."""
    own, points = _own_window(box), np.array(box.keypoints or ())
    if task.name is TaskName.TEXT:
        return own.turned(1) if box.corners and own.size.height >= TALL * own.size.width else own
    if task.name is TaskName.EMBED and len(points) == 5:
        return aligned(points)
    if isinstance(task, Points):
        shape = np.array(task.settings.settled.size or task.runner.graph_size or own.size)
        sides = shape * (own.size / shape).max() * task.margin
        is_face = task.subject == "face" and len(points) in FACE_KEYPOINTS
        return Window.at(own.centre, sides, _direction(points[1] - points[0]) if is_face else own.angle)
    # A mask is made of the picture's own pixels, which a turned crop does not have.
    return _upright_window(box) if task.name is TaskName.SEGMENT else own


def _own_window(box: Box) -> Window:
    if not box.corners:
        return _upright_window(box)
    corners = np.array(box.corners)
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    return Window.at(corners.mean(axis=0), np.linalg.norm([along, down], axis=1), _direction(along))


def _upright_window(box: Box) -> Window:
    first, last = np.reshape(box.xyxy, (2, 2))
    return Window.at((first + last) / 2, last - first)


def _direction(step: Array) -> float:
    return math.atan2(step[1], step[0])


def brought_back(result: Result, window: Window, picture: Picture) -> Result:
    """The result for the crop `window`, as one for the picture."""
    if not isinstance(result, Detections):
        return result
    return replace(result, _picture=picture, boxes=tuple(_moved(box, window, picture) for box in result.boxes))


def _moved(box: Box, window: Window, picture: Picture) -> Box:
    x1, y1, x2, y2 = box.xyxy
    outline = window.to_picture(box.corners or [(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
    keypoints = np.array(box.keypoints or ()).reshape(-1, 3)
    keypoints[:, :2] = window.to_picture(keypoints[:, :2])
    held = keypoints[:, :2] if window.angle and box.keypoints else outline
    around = np.clip([held.min(axis=0), held.max(axis=0)], 0, picture.size)
    return replace(
        box,
        xyxy=tuple(around.ravel().tolist()),
        corners=box.corners and tuple(map(tuple, outline.tolist())),
        keypoints=box.keypoints and tuple(map(tuple, keypoints.tolist())),
        mask=box.mask and _shifted(box.mask, window, picture.size),
        then=box.then and brought_back(box.then, window, picture),
    )


def _shifted(mask: Mask, window: Window, size: Size) -> Mask:
    left, top = np.rint(window.to_picture(mask.corner)).astype(int).tolist()
    patch = mask.patch[max(-top, 0) : size.height - top, max(-left, 0) : size.width - left]
    return Mask(patch, (max(left, 0), max(top, 0)), size)
