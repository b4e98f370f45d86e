"""One picture's result does not depend on the pictures before it."""

import numpy as np
import pytest

from ncnnpy.net import engine_of
from ncnnpy.vk.api import OutOfMemoryError
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model

RAMP = np.linspace(0, 1, 32)[None, :, None].repeat(32, 0).repeat(3, 2)
DARK, BRIGHT = np.uint8(RAMP * 20), np.uint8(RAMP * 200 + 55)
INPUT = "Input in 0 1 in 0=32 1=32 2=3"


@pytest.mark.parametrize("first", [DARK, BRIGHT], ids=["dark", "bright"])
def test_a_depth_map_spans_its_own_values(tmp_path, first):
    predict = predictor(write_model(tmp_path, [INPUT, "Convolution a 1 1 in out 0=1 1=1 6=3"], FP32 + floats([3] * 3)))
    predict(first)
    for picture in (DARK, BRIGHT):
        red = picture[:, :, 0].astype(float)
        np.testing.assert_allclose(predict(picture).array, (red - red.min()) / np.ptp(red) * 255, atol=0.51)


@pytest.mark.parametrize("first", [DARK, BRIGHT], ids=["dark", "bright"])
def test_a_model_that_gives_levels_is_not_misjudged_on_a_dark_picture(tmp_path, first):
    lines = [INPUT, "Interp fixed 1 1 in out 0=1 3=32 4=32"]
    predict = predictor(write_model(tmp_path, lines), norm=1)
    predict(first // 2)
    for picture in (DARK // 2, BRIGHT):
        np.testing.assert_array_equal(predict(picture).array, picture)


def test_a_map_that_leaves_the_charts_range_is_not_clipped(tmp_path):
    # The chart is smooth, so its edges are weak.
    edges = FP32 + floats([-1.5, 1.5, 0, 0, 0, 0])
    lines = [INPUT, "Convolution a 1 1 in a 0=1 1=2 11=1 15=1 14=0 16=0 6=6", "AbsVal b 1 1 a b"]
    predict = predictor(write_model(tmp_path, [*lines, "UnaryOp c 1 1 b out 0=4"], edges))
    steps = np.zeros_like(DARK)
    steps[:, 10:20], steps[:, 20:28] = 255, 51
    assert predict(steps).array[0, [9, 19, 27]].tolist() == [255, 163, 10]
    assert predict(steps // 3).array[0, 9] == 64  # (1.5 / 3) ** 2 of white.
    assert any("own range" in note for note in predict.notes)


def test_a_picture_that_fits_is_not_tiled_because_another_did_not(tmp_path, monkeypatch):
    model = write_model(tmp_path, ["Input in 0 1 in", "InstanceNorm norm 1 1 in out 0=3 2=0"])
    predict, small = predictor(model, range=(-2, 2)), np.sort(noise(90, 90), axis=0)
    engine = engine_of(predict.net)
    run = engine.run_batch

    def short_of_memory(feeds, *more, **named):
        if feeds[0]["in"].array[:, :, 0].size > 100 * 100:
            raise OutOfMemoryError("out of memory")
        return run(feeds, *more, **named)

    monkeypatch.setattr(engine, "run_batch", short_of_memory)
    predict(noise(104, 104))
    normalised = (small - small.mean(axis=(0, 1))) / np.sqrt(small.var(axis=(0, 1)) + 0.001 * 255**2)
    np.testing.assert_allclose(predict(small).array, (normalised + 2) / 4 * 255, atol=0.51)
