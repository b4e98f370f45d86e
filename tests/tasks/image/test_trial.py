import numpy as np
import pytest
from PIL import Image, ImageDraw

from ncnnpy.tasks.trial import samples
from tests.tasks.image.test_image import DOUBLE, INPUT, doubled
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model

UP = "Interp up 1 1 a out 0=1 1=2.0 2=2.0"
SIDE = 32


def answer(tmp_path, lines, weights=b"", **settings):
    predict = predictor(write_model(tmp_path, lines, weights), **settings)
    return predict(noise(12, 14)), " ".join(predict.notes)


def person():
    image = Image.new("F", (SIDE, SIDE))
    ImageDraw.Draw(image).polygon([(x * SIDE, y * SIDE) for x, y in samples.PORTRAIT_OUTLINE], fill=1)
    return np.asarray(image)


def map_model(planes):
    """It gives these planes for pixels from -1 to 1, and zeros for any others."""
    planes = np.reshape(planes, (-1, SIDE, SIDE))
    lines = [
        f"{INPUT} 0={SIDE} 1={SIDE} 2=3",
        "Reduction least 1 1 in least 0=5",
        "BinaryOp off 1 1 least off 0=0 1=1 2=1.0",
        "UnaryOp far 1 1 off far 0=0",
        "Threshold wrong 1 1 far wrong 0=0.3",
        "BinaryOp right 1 1 wrong right 0=7 1=1 2=1.0",
        f"MemoryData data 0 1 data 0={SIDE} 1={SIDE} 2={len(planes)}",
        "BinaryOp out 2 1 data right out 0=2",
    ]
    return lines, floats(planes)


@pytest.mark.parametrize(
    ("middle", "told"),
    [
        (["Clip a 1 1 in a 0=0.0 1=1.0"], "--norm 1/255 --range 0,1"),
        (["UnaryOp a 1 1 in a 0=2"], "--norm 1 --range 0,255"),
        (["BinaryOp a 1 1 in a 0=2 1=1 2=0.0"], "--residual"),
    ],
    ids=["unit", "whole levels", "residual"],
)
def test_an_upscaler_gets_the_settings_that_give_the_picture_back(tmp_path, middle, told):
    result, notes = answer(tmp_path, [INPUT, *middle, UP])
    np.testing.assert_array_equal(result.array, doubled(noise(12, 14)))
    assert f"{told} (confirmed" in notes
    assert not result.doubts


def test_an_upscaler_that_changes_the_colours_is_doubted(tmp_path):
    result, _ = answer(tmp_path, [INPUT, "BinaryOp a 1 1 in a 0=7 1=1 2=1.0", UP])
    np.testing.assert_array_equal(result.array, 255 - doubled(noise(12, 14)))
    assert "looks like an upscaler" in result.doubts[0]


@pytest.mark.parametrize(
    ("last", "gain", "shift", "told"),
    [("Noop", 50, 120, "--norm 1 --range 0,255"), ("TanH", 0.8, 0, "--range -1,1")],
)
def test_a_style_takes_its_pixels_in_the_range_that_it_gives(tmp_path, last, gain, shift, told):
    lines = [INPUT, "InstanceNorm n 1 1 in a 0=3", f"{last} last 1 1 a out"]
    result, notes = answer(tmp_path, lines, floats([gain] * 3 + [shift] * 3))
    assert f"{told} (confirmed" in notes
    assert not result.doubts


def test_a_style_that_works_in_any_range_is_doubted(tmp_path):
    result, _ = answer(tmp_path, [INPUT, "Convolution a 1 1 in out 0=3 1=1 6=9"], FP32 + floats(np.eye(3)[[1, 2, 0]]))
    np.testing.assert_array_equal(result.array, noise(12, 14)[:, :, [1, 2, 0]])
    assert result.doubts


@pytest.mark.parametrize(
    "planes",
    [person(), 20 * person() - 10, [1 - person(), person()], [5 - 10 * person(), 10 * person() - 5]],
    ids=["shares", "logits", "two shares", "two logits"],
)
def test_a_matte_must_show_the_person(tmp_path, planes):
    predict = predictor(write_model(tmp_path, *map_model(planes)))
    result = predict(noise(SIDE, SIDE))
    np.testing.assert_array_equal(result.array, 255 * person())
    assert "--mean 127.5" in predict.notes[0]
    assert not result.doubts


@pytest.mark.parametrize(
    "plane", [1 - person(), person()[::-1], np.ones((SIDE, SIDE))], ids=["inverse", "turned", "full"]
)
def test_another_map_is_doubted(tmp_path, plane):
    assert answer(tmp_path, *map_model(plane))[0].doubts


def test_two_channels_stay_classes_for_one_who_gives_the_pixels(tmp_path):
    model = map_model([1 - person(), person()])
    assert answer(tmp_path, *model, mean=127.5, norm="1/127.5")[0].task == "segment"
    assert answer(tmp_path, *model, mean=127.5, norm="1/127.5", cutout=True)[0].array.shape == (12, 14, 4)


@pytest.mark.parametrize(("gain", "is_doubted"), [(30, False), (-30, False), (0, True)])
def test_depth_must_set_the_person_apart(tmp_path, gain, is_doubted):
    slope = np.linspace(50, 60, SIDE)[:, None]
    assert bool(answer(tmp_path, *map_model(slope + gain * person()))[0].doubts) is is_doubted


@pytest.mark.parametrize(
    ("norm", "ends", "word"), [("1/255", (0, 255), "black"), ("1/255", (-99, 99), "flat"), (1, (0, 1), "saturated")]
)
def test_a_washed_out_result_is_never_silent(tmp_path, norm, ends, word):
    predict = predictor(write_model(tmp_path, DOUBLE), task="image", size=12, norm=norm, range=ends)
    assert not predict(np.zeros((12, 12, 3), np.uint8)).doubts
    assert word in predict(noise(12, 12)).doubts[0]
    assert word in predict.notes[-1]


def test_an_empty_matte_is_mentioned(tmp_path):
    assert "came out flat" in answer(tmp_path, *map_model(person()), norm="1/255")[1]


def test_detail_on_black_is_nearly_black(tmp_path):
    lines = [INPUT, "BinaryOp a 1 1 in a 0=1 1=1 2=0.7", UP]
    assert "black" in answer(tmp_path, lines, norm="1/255", range=(0, 1))[0].doubts[0]
