import numpy as np
import pytest
from PIL import Image

import ncnnpy
from tests.jobs.running import pixels, run
from tests.jobs.video.clips import LOSSLESS, clip, frames_of, rgb
from tests.tasks.image.test_image import BLUR, DOUBLE, INPUT, NETWORKS, doubled
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model

UNIT = {"norm": "1/255", "range": (0, 1)}
RED = [INPUT, "Convolution a 1 1 in out 0=1 1=1 6=3"], FP32 + floats([1, 0, 0])
"""A matte that is the picture's red."""
TENTH = [
    INPUT,
    "Crop c 1 1 in c -23309=2,1,1 -23310=2,-1,-1 -23311=2,1,2",
    "BinaryOp t 1 1 c t 0=2 1=1 2=0.1",
    "Interp u 1 1 t out 0=1 1=2.0 2=2.0",
]
"""It loses a border of one pixel, and gives a tenth of the rest."""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("more", [{}, {"tile": 16}, {"scale": 1.5}], ids=str)
def test_a_wrapped_picture_is_the_middle_of_nine_copies(tmp_path, kind, more):
    model, texture = write_model(tmp_path, NETWORKS[kind], 2 * BLUR), noise(20, 28, 4)
    made = predictor(model, edge="wrap", **UNIT, **more)(texture).array
    height, width, _ = made.shape
    nine = predictor(model, **UNIT, **more)(np.tile(texture, (3, 3, 1))).array
    assert nine.shape == (3 * height, 3 * width, 4)
    assert np.abs(made.astype(int) - nine[height:-height, width:-width]).max() <= 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tta_averages_a_lopsided_filter_over_its_eight_turns(tmp_path, dtype):
    knight = np.zeros((3, 5, 5))
    knight[:, 0, 1] = 1
    model = write_model(tmp_path, [INPUT, "ConvolutionDepthWise a 1 1 in out 0=3 1=5 6=75 7=3"], FP32 + floats(knight))
    picture = noise(9, 21, dtype=dtype)
    padded = np.pad(picture, [(2, 2), (2, 2), (0, 0)], "edge")
    moves = [padded[y : y + 9, x : x + 21] for y in range(5) for x in range(5) if abs((y - 2) * (x - 2)) == 2]
    made = predictor(model, tta=True, tile=8, **UNIT)(picture).array
    np.testing.assert_allclose(made, np.mean(moves, axis=0), atol=0.5)


def test_the_model_draws_the_edges_of_alpha_and_opaque_stays_opaque(tmp_path):
    dimming = write_model(tmp_path, [INPUT, "BinaryOp d 1 1 in d 0=2 1=1 2=0.98", DOUBLE[1].replace(" in ", " d ")])
    sprite = np.zeros((8, 8, 4), np.uint8)
    sprite[2:6, 2:6] = 255
    row = predictor(dimming, alpha="model", **UNIT)(sprite).array[8, :8, 3]
    assert row.tolist() == [0, 0, 0, 0, 250, 255, 255, 255]


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("recipe", [{"pixel": "bgr"}, {"norm": 1, "bits": 16}], ids=str)
def test_a_residual_is_added_to_the_input_in_every_tile(tmp_path, device, recipe):
    picture = noise(13, 21) // 26 * 20
    predict = predictor(write_model(tmp_path, TENTH), device=device, precision="fp32", residual=True, tile=8, **recipe)
    per_level = 257 if "bits" in recipe else 1
    np.testing.assert_array_equal(predict(picture).array, doubled(picture // 10 * 11).astype(int) * per_level)


def test_a_residual_is_added_to_a_videos_planes(tmp_path):
    model = str(write_model(tmp_path, TENTH))
    clip("in.mp4", [0], np.full((16, 24, 3), (200, 100, 50), np.uint8), options={"crf": "0"})
    result = run(model, "in.mp4", "-o", "out.mp4", "--residual", "--norm", "1", *LOSSLESS, "--device", "vulkan")
    np.testing.assert_allclose(rgb(frames_of("out.mp4")[0]).mean((0, 1)), (220, 110, 55), atol=4)
    assert "warning" not in result.stderr


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_constant_planes_follow_the_pictures_channels(tmp_path, device):
    weights = np.hstack([np.eye(3), [[1, 0], [0, 0], [0, -1]]])
    model = write_model(tmp_path, [INPUT, "Convolution a 1 1 in out 0=3 1=1 6=15"], FP32 + floats(weights))
    predict = predictor(model, device=device, precision="fp32", pixel="bgr", range=(0, 1), planes="10/255,-20/255")
    np.testing.assert_array_equal(predict(noise(5, 7) // 2).array, noise(5, 7) // 2 + [20, 0, 10])


def test_a_cutout_keeps_the_colours_and_what_was_transparent(tmp_path):
    predict, picture = predictor(write_model(tmp_path, *RED), cutout=True, **UNIT), noise(6, 9, 4)
    np.testing.assert_array_equal(predict(picture[:, :, :3]).array, picture[:, :, [0, 1, 2, 0]])
    np.testing.assert_allclose(predict(picture).array[:, :, 3], picture[:, :, 0] / 255 * picture[:, :, 3], atol=0.51)


def test_a_cutout_goes_only_where_its_alpha_is_kept(tmp_path):
    flags = str(write_model(tmp_path, *RED)), "--cutout", "--norm", "1/255"
    Image.fromarray(noise(6, 9)).save("in.png")
    clip("in.mp4", [0])
    for source, target in (("in.png", "out.jpg"), ("in.mp4", "out.mp4")):
        assert "--cutout needs transparency" in run(*flags, source, "-o", target, status=1).stderr
        assert not (tmp_path / target).exists()
    run(*flags, "in.mp4", "-o", "frames/")
    [frame] = map(pixels, tmp_path.glob("frames/*.png"))
    assert np.abs(frame[:, :, 3] - frame[:, :, 0]).max() <= 1 < np.ptp(frame[:, :, 3])


def test_a_matte_with_state_is_cut_out_too(tmp_path):
    model = write_model(tmp_path, [INPUT, "Input state 0 1 state", RED[0][1], "Noop n 1 1 state next"], RED[1])
    Image.fromarray(noise(6, 9)).save("in.png")
    np.save("zero.npy", np.zeros(4, np.float32))
    run(str(model), "in=in.png", "state=zero.npy", "--task", "image", "--cutout", "-o", "out.png")
    np.testing.assert_array_equal(pixels("out.png"), noise(6, 9)[:, :, [0, 1, 2, 0]])


def test_depth_has_16_bits_or_colours(tmp_path):
    model, ramp = write_model(tmp_path, *RED), np.uint8([[10, 11, 110, 210]])[:, :, None].repeat(3, 2)
    deep = predictor(model, norm=1, bits=16)(ramp).array
    np.testing.assert_allclose(deep, [[0, 65535 / 200, 65535 / 2, 65535]], atol=0.51)
    colours = predictor(model, norm=1, colormap="viridis")(ramp).array
    assert colours[0, [0, 3]].tolist() == [[68, 1, 84], [253, 231, 37]]
    np.testing.assert_allclose(colours[0, 2], [33, 145, 140], atol=2)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (([*DOUBLE],), {"cutout": True}, "--cutout needs a matte"),
        (([*DOUBLE],), {"colormap": "inferno"}, "--colormap inferno needs a matte or a depth map"),
        (([*DOUBLE],), {"task": "raw", "tta": True}, "--tta needs --task image"),
        (RED, {"edge": "wrap"}, "--edge wrap needs an upscaler"),
        (RED, {"cutout": True, "norm": 1}, "not within 0,1"),
        (RED, {"bits": 12}, "neither 8 nor 16"),
    ],
)
def test_what_a_model_cannot_follow_is_refused_by_name(tmp_path, model, settings, message):
    with pytest.raises(ncnnpy.InputError, match=message):
        predictor(write_model(tmp_path, *model), **settings)(noise(6, 9))


def test_a_card_holds_the_settings_and_a_flag_overrides_a_switch(tmp_path):
    model = str(write_model(tmp_path, *RED))
    Image.fromarray(noise(6, 9)).save("in.png")
    run(model, "in.png", "--norm", "1/255", "--cutout", "--save-card")
    run(model, "in.png", "-o", "cut.png")
    run(model, "in.png", "-o", "matte.png", "--no-cutout")
    assert (pixels("cut.png").shape, pixels("matte.png").shape) == ((6, 9, 4), (6, 9))
