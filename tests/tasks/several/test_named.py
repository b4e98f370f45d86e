import numpy as np
import pytest
from PIL import Image

import ncnnpy
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model
from tests.tasks.several.graphs import MEAN, written

PIXELS = noise(24, 32)
PHOTO = Image.fromarray(PIXELS)
MATTING = [
    "Input src 0 1 src",
    "Input state 0 1 state",
    "Convolution c 1 1 src a 0=1 1=1 6=3",
    "BinaryOp add 2 1 a state b",
    "Split s 1 2 b c d",
    "Concat next 2 1 d d next",
    "Sigmoid g 1 1 c matte",
]
FEED = {"src": PHOTO, "state": np.full((1, 24, 32), -1.5, np.float32)}


def test_a_matting_model_with_its_state_as_an_array_gives_a_gray_picture(tmp_path):
    param = write_model(tmp_path, MATTING, FP32 + floats(np.ones(3)))
    result = predictor(param, task="image")(FEED)
    assert np.abs(result.array - 255 / (1 + np.exp(1.5 - PIXELS.sum(2) / 255))).max() <= 0.51
    assert result.outputs["next"].shape == (2, 24, 32)


@pytest.mark.parametrize("task", ["image", "raw"])
def test_guessed_pixels_are_a_doubt_and_given_ones_are_not(tmp_path, task):
    param = write_model(tmp_path, MATTING, FP32 + floats(np.ones(3)))
    assert "guessed pixels" in predictor(param, task=task)(FEED).doubts[0]
    assert predictor(param, task=task, pixel="rgb")(FEED).doubts == []
    assert predictor(param, task="raw")({**FEED, "src": np.zeros((3, 24, 32), np.float32)}).doubts == []


def test_a_pair_that_gives_equal_frames_back_is_not_in_doubt_and_keeps_its_raw_outputs(tmp_path):
    result = predictor(written(tmp_path, MEAN), task="raw")({"in0": PHOTO, "in1": PHOTO})
    np.testing.assert_allclose(result.outputs["out"], PIXELS.transpose(2, 0, 1) / 255, atol=1e-6)
    assert result.doubts == []


@pytest.mark.parametrize(("settings", "size"), [({}, (64, 48)), ({"scale": 3}, (96, 72))])
def test_an_enlarged_result_keeps_its_size(tmp_path, settings, size):
    lines = ["Eltwise mix 2 1 in0 in1 mix 0=2", "Interp out 1 1 mix out 0=1 1=2.0 2=2.0"]
    result = predictor(written(tmp_path, lines), task="image", **settings)({"in0": PHOTO, "in1": PHOTO})
    assert result.draw().size == size
    assert settings or (result.array[::2, ::2] == PIXELS).all()


def test_outputs_that_are_no_picture_are_named(tmp_path):
    predict = predictor(written(tmp_path, ["Concat out 2 1 in0 in1 out"]), task="image")
    with pytest.raises(ncnnpy.InputError, match=r"out \(6, 24, 32\)"):
        predict({"in0": PHOTO, "in1": PHOTO})


def test_the_matte_can_cut_the_picture_out_at_16_bits(tmp_path):
    param = write_model(tmp_path, MATTING, FP32 + floats(np.ones(3)))
    made = predictor(param, task="image", cutout=True, bits=16)(FEED).array
    assert (made[:, :, :3] == PIXELS.astype(int) * 257).all()
    assert np.abs(made[:, :, 3] - 65535 / (1 + np.exp(1.5 - PIXELS.sum(2) / 255))).max() <= 1
