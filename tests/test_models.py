"""The model in models/ gives the answers that it was shipped with."""

from pathlib import Path

import ncnn
import numpy as np
import pytest
from PIL import Image

import ncnnpy

DIGITS = Path(__file__).parent.parent / "models/digits"


@pytest.fixture(scope="module")
def held_out():
    """200 digits that the model was not trained on, as (1, 28, 28) inputs: twenty zeros, then twenty ones..."""
    with Image.open(DIGITS / "held_out.png") as sheet:
        pixels = np.asarray(sheet, np.float32) / 255
    return pixels.reshape(10, 28, 20, 28).transpose(0, 2, 1, 3).reshape(200, 1, 28, 28)


@pytest.fixture(scope="module")
def by_the_wheel(held_out):
    scores = []
    with ncnn.Net() as net:
        net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
        net.opt.num_threads = 1
        net.load_param(str(DIGITS / "digits.param"))
        net.load_model(str(DIGITS / "digits.bin"))
        for digit in held_out:
            with net.create_extractor() as extractor:
                extractor.input("input", ncnn.Mat(digit).clone())
                scores.append(np.array(extractor.extract("prob")[1]))
    return np.stack(scores)


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [("cpu", "fp32", 1e-5), ("vulkan", "fp32", 1e-5), ("vulkan", "fp16-storage", 1e-2), ("vulkan", "fp16", 1e-2)],
)
def test_digits_are_read_as_the_wheel_reads_them(held_out, by_the_wheel, device, precision, tolerance):
    net = ncnnpy.load(DIGITS / "digits.param", device=device, precision=precision)
    scores = np.stack([net.run({"input": digit})["prob"] for digit in held_out])
    np.testing.assert_allclose(scores, by_the_wheel, rtol=0, atol=tolerance)
    assert np.mean(scores.argmax(1) == np.arange(10).repeat(20)) >= 0.97
