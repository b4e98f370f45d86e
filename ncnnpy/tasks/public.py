"""The names that `ncnnpy` exports from this package, on their first use."""

from ncnnpy.tasks.classify import Class, Classification
from ncnnpy.tasks.detection.boxes import Box, Mask
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.detection.segment import Segmentation
from ncnnpy.tasks.embed import Embedding
from ncnnpy.tasks.image.rendering import Rendering
from ncnnpy.tasks.predictor import Predictor
from ncnnpy.tasks.raw import RawOutputs
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.text.line import Text

__all__ = [
    "Box",
    "Class",
    "Classification",
    "Detections",
    "Embedding",
    "Mask",
    "Predictor",
    "RawOutputs",
    "Rendering",
    "Result",
    "Segmentation",
    "Text",
]
