"""What docs/families.md says of each family in words, and where its settings are found in the code."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ncnnpy.settings.settings import HeadName, Settings, TaskName
from ncnnpy.tasks.classify import Classify
from ncnnpy.tasks.detection.heads import (
    centerface,
    dbface,
    fastestdet,
    layer,
    mediapipe,
    nanodet,
    priors,
    retinaface,
    scrfd,
    ultralytics,
    yolo_fastestv2,
    yolov5,
    yolov6,
    yolox,
    yunet,
)
from ncnnpy.tasks.detection.heads.head import Habits
from ncnnpy.tasks.detection.segment import Segment
from ncnnpy.tasks.embed import EmbedVector
from ncnnpy.tasks.image.image import Paint
from ncnnpy.tasks.points.heat_maps import HeatMaps
from ncnnpy.tasks.points.landmarks import Landmarks
from ncnnpy.tasks.several import pair
from ncnnpy.tasks.task import Task
from ncnnpy.tasks.text.boxes import TextBoxes
from ncnnpy.tasks.text.line import ReadText


class Detector(NamedTuple):
    head: HeadName
    habits: list[Habits]
    outputs: str
    """For n cells and k classes."""


class Other(NamedTuple):
    reader: type[Task]
    task: str
    outputs: str
    sample: str
    """The layers of a tiny member, from the blob `in` on. The reader is asked what that is, and what it takes."""
    size: str
    """Shown if the family's settings name no size."""
    check: str
    has_card: Callable[[Settings], bool]
    labels: str = ""


OBJECTS = [
    Detector(
        HeadName.ULTRALYTICS,
        [ultralytics.HABITS],
        "(4 + k, n) as exported. If the layers that decode the boxes were cut off, 64 + k or 4 + k values a cell, "
        "joined; or 64 + k by level",
    ),
    Detector(HeadName.END_TO_END, [ultralytics.END_TO_END_HABITS], "(up to 1000, 6): corners, score and class"),
    Detector(HeadName.YOLOV5, [yolov5.HABITS], "5 + k values for each of three anchors a cell, joined or by level"),
    Detector(
        HeadName.YOLOV6,
        [yolov6.HABITS, yolov6.LITE_HABITS],
        "k scores from a sigmoid and 4 edges, by level. The smaller size is for four levels",
    ),
    Detector(HeadName.YOLOX, [yolox.HABITS], "5 + k values a cell, with scores from a sigmoid, joined or by level"),
    Detector(HeadName.YOLO_FASTESTV2, [yolo_fastestv2.HABITS], "15 + k values a cell, on two levels"),
    Detector(HeadName.FASTESTDET, [fastestdet.HABITS], "5 + k values a cell, on one level"),
    Detector(
        HeadName.NANODET,
        [nanodet.HABITS, nanodet.PLUS_HABITS],
        "Scores and edge distributions by level, or joined as (n, k + 32). NanoDet-Plus has four levels",
    ),
    Detector(HeadName.PICODET, [nanodet.PICODET_HABITS], "As NanoDet-Plus, but measured from the middle of a cell"),
    Detector(
        HeadName.LAYER,
        [layer.SSD, layer.DARKNET],
        "Those of `DetectionOutput` (SSD), or of `YoloDetectionOutput` or `Yolov3DetectionOutput`",
    ),
]
FACES = [
    Detector(HeadName.SCRFD, [scrfd.HABITS], "Scores, edges and perhaps keypoints, by level"),
    Detector(HeadName.RETINAFACE, [retinaface.HABITS], "From MXNet: 4, 8 and 20 values a cell, by level"),
    Detector(
        HeadName.PRIORS,
        list(dict.fromkeys(kind.habits for kind in priors.KINDS)),
        "From PyTorch or Paddle: for each anchor, a row of 4 offsets, one of 2 scores and perhaps one of 10 for "
        "keypoints. The number of rows tells the families apart",
    ),
    Detector(HeadName.YOLOV5_FACE, [yolov5.FACE_HABITS], "As `yolov5`, with 16 values an anchor, or 21 for YOLOv7"),
    Detector(HeadName.YOLOV8_FACE, [ultralytics.FACE_HABITS], "As `ultralytics`, with one class and five keypoints"),
    Detector(HeadName.YUNET, [yunet.HABITS], "Two scores, a box and keypoints, by level"),
    Detector(HeadName.CENTERFACE, [centerface.HABITS], "A heat map, and maps of sizes, offsets and keypoints"),
    Detector(HeadName.DBFACE, [dbface.HABITS], "A heat map, and maps of edges and keypoints"),
    Detector(
        HeadName.MEDIAPIPE,
        list(mediapipe.HABITS.values()),
        "For each anchor, a score and 16 values, or 18 for a palm. Some models take 1.5 or 2 times the size",
    ),
]


def _vector(length: int) -> str:
    return f"Pooling a 1 1 in a 0=1 4=1\nInnerProduct b 1 1 a out 0={length} 2={3 * length}"


def _maps(count: int, stride: int = 1, ending: str = "Noop") -> str:
    return f"Convolution a 1 1 in a 0={count} 1={stride} 3={stride} 6={3 * count * stride**2}\n{ending} b 1 1 a out"


def _is_picture(card: Settings) -> bool:
    return card.task is TaskName.IMAGE and card.head is None


def _has_points(card: Settings, *counts: int) -> bool:
    return card.keypoints is not None and card.keypoints[0] in counts


_ON_THE_FACE = "Points lie on the eyes, the nose and the mouth, and stay there when the crop moves"
OTHERS = [
    Other(
        Classify,
        "`classify`",
        "One vector of 1,000 or 1,001 scores. A classifier of other things cannot be tested",
        _vector(1000),
        "",
        "The best class is right for the portrait and for the espresso",
        lambda card: card.task is TaskName.CLASSIFY,
    ),
    Other(
        EmbedVector,
        "`embed`",
        "One vector of a usual length, with no labels, softmax or sigmoid",
        _vector(128),
        "The graph's",
        "A face lies nearer to its gray mirror image than to itself upside down, or to a cup",
        lambda card: card.task is TaskName.EMBED,
    ),
    Other(
        Landmarks,
        "`pose`",
        "One vector with the x and y of [a face's points](tasks.md#points)",
        _vector(106 * 2),
        "",
        _ON_THE_FACE,
        lambda card: _has_points(card, 68, 81, 98, 106),
    ),
    Other(
        Landmarks,
        "`pose`",
        "The same for a mesh, with a depth for each point",
        _vector(468 * 3),
        "",
        _ON_THE_FACE,
        lambda card: _has_points(card, 468, 478),
    ),
    Other(
        HeatMaps,
        "`pose`",
        "A small map for each of [a body's or a face's points](tasks.md#points)",
        _maps(17, stride=4),
        "",
        "The points of the head and the shoulders are in their places",
        lambda card: _has_points(card, 16, 17, 26, 133),
    ),
    Other(
        TextBoxes,
        "`image`, or `detect` with the head `db`",
        "One or two maps from a sigmoid, as large as the input",
        _maps(1, ending="Sigmoid"),
        "The picture's, [up to a limit](tasks.md#text)",
        "There is one box on each line of a page, and none on the photo beside them",
        lambda card: card.head is HeadName.DB,
    ),
    Other(
        ReadText,
        "`text`",
        "One table, and a list of characters that fits it",
        _maps(12) + "\nReduction c 1 1 out lines 0=3 1=0 -23303=1,1 5=1\nPermute d 1 1 lines steps 0=1",
        "[32 to 64 high](tasks.md#text)",
        "It spells a test line",
        lambda card: card.task is TaskName.TEXT,
        labels="0123456789x",
    ),
    Other(
        Paint,
        "`image`",
        "A picture that is larger than the input",
        "Interp a 1 1 in out 0=1 1=2.0 2=2.0",
        "The picture's",
        "Its result, made small again, is within 10 levels of the input on average",
        lambda card: _is_picture(card) and card.size is None and card.range == (0, 1),
    ),
    Other(
        Paint,
        "`image`",
        "A picture as large as the input",
        _maps(3),
        "The picture's",
        "A denoiser is judged as an upscaler is. A style keeps light and dark where they were, and fills its range "
        "with little clipping; no other usual range may do as well, unless the model ends in a TanH",
        lambda card: _is_picture(card) and card.size is None and card.range != (0, 1),
    ),
    Other(
        Paint,
        "`image`",
        "One channel, or two of which the second is the person",
        _maps(1),
        "",
        "A matte gets seven eighths of the person right, and of the background. In a depth map, the person stands "
        "out as higher or as lower values",
        lambda card: _is_picture(card) and card.size is not None,
    ),
    Other(
        Segment,
        "`segment`",
        "A map for each of 2, or of 4 or more classes, at least an eighth of the input's size",
        _maps(21),
        "The picture's",
        "Nothing, so the answer has a doubt until you give the recipe",
        lambda card: card.task is TaskName.SEGMENT and card.head is None,
    ),
]

INTERPOLATORS = {
    "`rife.Warp`": pair.RIFE,
    "`ifrnet.Warp`": pair.IFRNET,
    "Reorg, and PixelShuffle at the end": pair.CAIN,
    "None of these": pair.UNKNOWN,
}
