"""Which classes read each task's outputs. A class is imported when a model first needs it."""

from __future__ import annotations

import pkgutil

from ncnnpy.settings.scope import FOR_MAPS, is_in_use
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import ModelRunner, OutputLayout
from ncnnpy.tasks.task import Task

# Those that suit the outputs are tried in this order. Of a task's several readers, the first is the usual one.
_READERS = {
    "classify:Classify": TaskName.CLASSIFY,
    "detection.detect:Detect": TaskName.DETECT,
    "detection.pose:Pose": TaskName.POSE,
    "detection.obb:Oriented": TaskName.OBB,
    "text.line:ReadText": TaskName.TEXT,
    "points.landmarks:Landmarks": TaskName.POSE,
    "points.heat_maps:HeatMaps": TaskName.POSE,
    "points.axis_scores:AxisScores": TaskName.POSE,
    "detection.segment:Segment": TaskName.SEGMENT,
    "image.image:Paint": TaskName.IMAGE,
    "text.boxes:TextBoxes": TaskName.DETECT,
    "embed:EmbedVector": TaskName.EMBED,
    "raw:Raw": TaskName.RAW,
}


def readers_that_suit(layout: OutputLayout) -> list[type[Task]]:
    readers = [reader for reader in map(_imported, _READERS) if reader.suits(layout)] or [_imported("raw:Raw")]
    if any(is_in_use(layout.given, name) for name in FOR_MAPS):  # Who asks for a cut-out has said what the output is.
        return [reader for reader in readers if reader.name is TaskName.IMAGE] or readers
    return readers


def reader_for(name: TaskName, runner: ModelRunner) -> type[Task]:
    """Of the task's readers, the one that suits the model, or else the usual one."""
    readers = [_imported(path) for path, task in _READERS.items() if task is name]
    if len(readers) == 1:
        return readers[0]
    layout = runner.layout()
    return next((reader for reader in readers if reader.suits(layout)), readers[0])


def _imported(path: str) -> type[Task]:
    found: type[Task] = pkgutil.resolve_name(f"ncnnpy.tasks.{path}")
    return found
