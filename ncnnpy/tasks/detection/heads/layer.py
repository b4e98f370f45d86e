"""Models that end in one of ncnn's `*DetectionOutput` layers, which decode and thin out the boxes themselves."""

from __future__ import annotations

import numpy as np

from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Fit, HeadName, Size
from ncnnpy.tasks.detection.heads.head import Candidates, Habits, Head
from ncnnpy.tasks.model_runner import OutputLayout, Outputs, ends_in_boxes
from ncnnpy.tasks.task import finite

_SSD_RECIPES = recipes.likeliest(recipes.BGR_SIGNED, recipes.BGR_CAFFE, recipes.RGB_SIGNED, recipes.RGB_IMAGENET)
# Darknet trains on pictures stretched every way. SSD's priors miss what is squeezed much.
SSD = Habits("an SSD detector", Size(300, 300), tuple(_SSD_RECIPES), iou=None)
DARKNET = Habits("a YOLO detector", Size(416, 416), recipes.USUAL, Fit.STRETCH, iou=None)


def match(layout: OutputLayout, size: Size) -> Head | None:
    """Rows of label, score and corners as fractions of the input."""
    blobs = [blob for blob in layout.shapes if ends_in_boxes(layout.endings[blob])]
    if not blobs:
        return None
    # SSD's class 0 is the background. The YOLO layers have no such class, and add 1 to look the same.
    is_ssd = "DetectionOutput" in layout.endings[blobs[0]]
    shift = 0 if is_ssd else 1

    def decode(outputs: Outputs) -> Candidates:
        rows = np.concatenate([x.reshape(-1, 6) for x in finite({blob: outputs[blob] for blob in blobs}).values()])
        return Candidates(rows[:, 2:] * (*size, *size), rows[:, 1], rows[:, 0].astype(np.intp) - shift, rows[:, :0])

    return Head(HeadName.LAYER, SSD if is_ssd else DARKNET, decode, classes=None)
