"""Which class does each task. It is imported when a model first needs it."""

from __future__ import annotations

import pkgutil

from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import OutputLayout
from ncnnpy.tasks.task import Task

# Where no setting names the task, those that suit the outputs are tried in this order.
_CLASSES = {
    TaskName.CLASSIFY: "classify:Classify",
    TaskName.TEXT: "text:ReadText",
    TaskName.DETECT: "detection.detect:Detect",
    TaskName.POSE: "detection.pose:Pose",
    TaskName.OBB: "detection.obb:Oriented",
    TaskName.SEGMENT: "detection.segment:Segment",
    TaskName.IMAGE: "image.image:Paint",
    TaskName.EMBED: "embed:EmbedVector",
    TaskName.RAW: "raw:Raw",
}


def task_class(name: TaskName) -> type[Task]:
    found: type[Task] = pkgutil.resolve_name(f"ncnnpy.tasks.{_CLASSES[name]}")
    return found


def tasks_that_suit(layout: OutputLayout) -> list[TaskName]:
    return [name for name in _CLASSES if task_class(name).suits(layout)] or [TaskName.RAW]
