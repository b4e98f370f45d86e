"""The upscaler and the detector in models/ are as good as their cards say."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.tasks.made_up import predictor

MODELS = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_the_upscaler_beats_bicubic_on_an_unseen_photo(device):
    with Image.open(MODELS / "upscaler/input.png") as small, Image.open(MODELS / "upscaler/truth.png") as truth:
        pictures = predictor(MODELS / "upscaler", device=device)(small).array, small.resize(truth.size, Image.BICUBIC)
        ours, bicubic = (np.mean((np.asarray(x, float) - np.asarray(truth)) ** 2) for x in pictures)
    assert 10 * np.log10(bicubic / ours) > 0.7


def test_the_detector_finds_unseen_shapes():
    scenes, random, predict = (
        runpy.run_path(MODELS / "scenes.py"),
        np.random.default_rng(5),
        predictor(MODELS / "shapes"),
    )
    right = shapes = boxes = 0
    for _ in range(40):
        image, truth = scenes["scene"](random, 300, 200)
        answer = [(box.index, box.xyxy) for box in predict(image).boxes]
        right, shapes, boxes = right + scenes["hits"](truth, answer), shapes + len(truth), boxes + len(answer)
    assert right / shapes > 0.97
    assert right / boxes > 0.9
    assert predict.notes == []
