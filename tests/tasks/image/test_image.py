import warnings

import numpy as np
import pytest
from PIL import Image, ImageCms

import ncnnpy
from ncnnpy.pictures.reading import read_picture
from ncnnpy.vk.api import OutOfMemoryError
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model

INPUT = "Input in 0 1 in"
DOUBLE = [INPUT, "Interp up 1 1 in out 0=1 1=2.0 2=2.0"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
BLUR = FP32 + floats(np.random.default_rng(0).dirichlet(np.ones(27), 3))
NETWORKS = {
    "padded": [
        INPUT,
        "Convolution a 1 1 in a 0=3 1=3 4=1 6=81",
        "Convolution b 1 1 a b 0=3 1=3 2=3 4=3 6=81",
        "Interp up 1 1 b out 0=3 1=2.0 2=2.0",
    ],
    "unpadded": [
        INPUT,
        "Convolution a 1 1 in a 0=3 1=3 6=81",
        "Convolution b 1 1 a b 0=3 1=3 6=81",
        "Interp up 1 1 b out 0=1 1=2.0 2=2.0",
    ],
    "strided": [
        INPUT,
        "Convolution a 1 1 in a 0=3 1=3 3=2 4=1 6=81",
        "Convolution b 1 1 a b 0=3 1=3 3=2 4=1 6=81",
        "Interp up 1 1 b out 0=2 1=8.0 2=8.0",
    ],
    "mirrored": [
        INPUT,
        "Padding p 1 1 in p 0=2 1=2 2=2 3=2 4=2",
        "Convolution a 1 1 p a 0=3 1=3 6=81",
        "Convolution b 1 1 a b 0=3 1=3 6=81",
        "Interp up 1 1 b out 0=1 1=2.0 2=2.0",
    ],
}


def doubled(pixels):
    return pixels.repeat(2, 0).repeat(2, 1)


@pytest.fixture
def double(tmp_path):
    return write_model(tmp_path, DOUBLE)


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("shape", [(1, 1), (9, 70), (67, 53)])
def test_any_size_is_doubled_and_tiles_leave_no_seam(tmp_path, kind, shape):
    model, pixels, counts = write_model(tmp_path, NETWORKS[kind], 2 * BLUR), noise(*shape), []
    whole = predictor(model)(pixels).array
    tiled = predictor(model, tile=16, progress=lambda *count: counts.append(count))(pixels).array
    assert whole.shape == doubled(pixels).shape
    assert np.abs(whole.astype(int) - tiled).max() <= 1
    assert (len(counts) > 1) is (max(shape) > 16)


def test_a_lost_border_is_made_from_the_edge(tmp_path):
    middle = np.zeros((3, 3, 5, 5))
    middle[:, :, 2, 2] = np.eye(3)
    model = write_model(
        tmp_path, ["Input in 0 1 in 0=20 1=20 2=3", "Convolution a 1 1 in out 0=3 1=5 6=225"], FP32 + floats(middle)
    )
    np.testing.assert_array_equal(predictor(model)(noise(7, 30)).array, noise(7, 30))


@pytest.mark.parametrize("settings", [{"pixel": "bgr"}, {"norm": 1}, {"mean": 127.5, "norm": "1/127.5"}])
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_the_range_and_the_order_of_the_output_are_undone(double, settings, device):
    result = predictor(double, device=device, precision="fp32", tile=8, **settings)(noise(13, 10))
    np.testing.assert_array_equal(result.array, doubled(noise(13, 10)))


def test_a_graph_fixed_by_reshapes_runs_in_tiles_of_its_size(tmp_path):
    lines = [
        INPUT,
        "Reshape a 1 1 in a 0=576 1=3",
        "Reshape b 1 1 a b 0=24 1=24 2=3",
        "Interp up 1 1 b out 0=1 1=2.0 2=2.0",
    ]
    predict = predictor(write_model(tmp_path, lines))
    np.testing.assert_array_equal(predict(noise(10, 61)).array, doubled(noise(10, 61)))
    assert "built for 24x24" in predict.notes[-1]


def test_a_norm_over_the_whole_is_mentioned_only_with_tiles(tmp_path):
    model = write_model(tmp_path, [INPUT, "InstanceNorm n 1 1 in out 0=3 2=0"])
    for tile, mentions in ((None, 0), (8, 1)):
        predict = predictor(model, tile=tile)
        predict(noise(20, 20))
        assert sum("tiles differ" in note for note in predict.notes) == mentions


def test_scale_resamples(double):
    expected = Image.fromarray(doubled(noise(10, 20))).resize((30, 15), Image.Resampling.LANCZOS)
    np.testing.assert_array_equal(predictor(double, scale=1.5)(noise(10, 20)).array, expected)


def test_the_cap_on_memory_holds_across_sizes(tmp_path):
    model, cap = write_model(tmp_path, NETWORKS["padded"], 2 * BLUR), 400_000
    predict = predictor(model, device="vulkan", precision="fp32", memory=cap)
    for pixels in (noise(120, 150), noise(90, 200), noise(60, 60)):
        assert np.abs(predict(pixels).array.astype(int) - predictor(model)(pixels).array).max() <= 1
        assert 0 < sum(x.program.device_bytes for x in predict.net._engine.planner.segments.values()) <= cap
    with pytest.raises(ncnnpy.DeviceError, match="--memory allows 100"):
        predictor(model, device="vulkan", precision="fp32", memory=100)(noise(60, 60))


@pytest.mark.parametrize("most_pixels", [500, 0])
def test_running_out_of_memory_leads_to_smaller_tiles(double, monkeypatch, most_pixels):
    predict = predictor(double, range=(0, 1))
    run = predict.net._engine.run_batch

    def short_of_memory(feeds, outputs):
        if feeds[0]["in"].array[:, :, 0].size > most_pixels:
            raise OutOfMemoryError("out of memory")
        return run(feeds, outputs)

    monkeypatch.setattr(predict.net._engine, "run_batch", short_of_memory)
    if most_pixels:
        np.testing.assert_array_equal(predict(noise(50, 60)).array, doubled(noise(50, 60)))
    else:
        with pytest.raises(ncnnpy.DeviceError, match="even a tile of"):
            predict(noise(50, 60))


@pytest.mark.parametrize(("gain", "levels"), [(0.5, [0, 51, 102]), (40, [0, 128, 255])], ids=["matte", "depth"])
def test_one_channel_is_a_map_of_the_pictures_size(tmp_path, gain, levels):
    model = write_model(tmp_path, [INPUT, "Convolution a 1 1 in out 0=1 1=1 6=3"], FP32 + floats([gain, 0, 0]))
    bands = np.repeat(np.uint8([0, 102, 204]), 20)[None, :, None].repeat(9, 0).repeat(3, 2)
    result = predictor(model, size=30, fit="letterbox" if gain < 1 else None)(bands).array
    assert result.shape == (9, 60)
    np.testing.assert_allclose(result[4, [5, 30, 55]], levels, atol=0.5)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_alpha_and_the_profile_survive(tmp_path, double, suffix):
    Image.fromarray(noise(6, 8, 4)).save(tmp_path / "a.png", icc_profile=PROFILE)
    predictor(double)(tmp_path / "a.png").save(tmp_path / f"b{suffix}")
    with Image.open(tmp_path / f"b{suffix}") as saved:
        assert saved.info["icc_profile"] == PROFILE
        np.testing.assert_array_equal(np.asarray(saved)[:, :, :3], doubled(noise(6, 8, 4))[:, :, :3])
        alpha = Image.fromarray(noise(6, 8, 4)[:, :, 3]).resize((16, 12), Image.Resampling.BICUBIC)
        np.testing.assert_array_equal(saved.getchannel("A"), alpha)


def test_a_palettes_transparency_survives(tmp_path, double):
    Image.new("P", (4, 4), 0).save(tmp_path / "a.png", transparency=0)
    np.testing.assert_array_equal(predictor(double)(tmp_path / "a.png").array, np.zeros((8, 8, 4)))


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [3, 4])
def test_16_bits_survive_two_trips_through_a_file(tmp_path, double, suffix, channels):
    deep, predict = noise(5, 7, channels, np.uint16), predictor(double)
    predict(deep).save(tmp_path / f"a{suffix}")
    predict(tmp_path / f"a{suffix}").save(tmp_path / f"b{suffix}")
    saved = read_picture(tmp_path / f"b{suffix}")
    np.testing.assert_array_equal(saved.colour, doubled(doubled(deep))[:, :, :3])
    assert (saved.alpha is not None) is (channels == 4)


def test_what_a_format_cannot_hold_is_warned_of(tmp_path, double):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predictor(double)(noise(4, 4, 4, np.uint16)).save(tmp_path / "a.jpg")
    assert ["transparency" in str(caught[0].message), "16-bit" in str(caught[1].message)] == [True, True]
    assert read_picture(tmp_path / "a.jpg").size == (8, 8)
