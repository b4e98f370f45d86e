"""YUV planes on their way up to the device and down from it, beside FFmpeg's conversion on the host."""

import numpy as np
import pytest
from PIL import Image

from tests.jobs.running import MODELS, SHAPES, UPSCALER, parsed, run
from tests.jobs.video.clips import LOSSLESS, clip, frames_of, rgb, same
from tests.tasks.made_up import write_model

ON_DEVICE = ("--device", "vulkan", "--precision", "fp32")
WAVES = 0.5 + 0.35 * np.sin(np.arange(48)[:, None] / 9 + np.arange(3) * 2) * np.cos(np.arange(36)[:, None, None] / 11)
SMOOTH = np.rint(WAVES * 255).astype(np.uint8)


def planes(frame):
    dtype = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [np.frombuffer(x, dtype).reshape(x.height, -1)[:, : x.width].astype(int) for x in frame.planes]


@pytest.fixture
def no_host_colours(monkeypatch):
    def refuse(*arguments):
        pytest.fail("colours were converted on the host")

    monkeypatch.setattr("ncnnpy.jobs.video.conversion._rgb", refuse)
    monkeypatch.setattr("ncnnpy.pictures.planes._colour", refuse)


@pytest.mark.parametrize(
    "coding",
    [
        {},
        {"colorspace": 1},
        {"colorspace": 1, "color_range": 2},
        {"colorspace": 9, "pix_fmt": "yuv420p10le", "color_primaries": 9, "color_trc": 16},
        {"pix_fmt": "yuv422p"},
        {"pix_fmt": "yuv444p10le"},
    ],
    ids=str,
)
def test_the_device_converts_as_ffmpeg_does_both_ways(coding, tmp_path, no_host_colours):
    """The model turns red, green and blue round, which no wrong matrix would undo."""
    lines = ["Input in 0 1 in 0=0 1=0 2=3", "Convolution out 1 1 in out 0=3 1=1 6=9"]
    model = write_model(tmp_path, lines, bytes(4) + np.roll(np.eye(3, dtype="<f4"), 1, 0).tobytes())
    [before] = frames_of(clip("in.mp4", [0], SMOOTH, options={"crf": "0"}, **coding))
    run(str(model), "in.mp4", "-o", "out.mkv", "--codec", "ffv1", "--range", "0,1", *ON_DEVICE)
    [after] = frames_of("out.mkv")
    assert after.format.name == ("yuv420p10le" if "10" in before.format.name else "yuv420p")
    assert (after.color_primaries, after.color_trc) == (before.color_primaries, before.color_trc)
    assert np.abs(rgb(after) - np.roll(SMOOTH, 1, 2)).mean() < 3.5


@pytest.mark.parametrize("device", [(), ON_DEVICE], ids=["cpu", "vulkan"])
def test_ten_bits_stay_ten_bits(device):
    ramp = np.broadcast_to(np.linspace(30_000, 34_000, 64).astype(np.uint16)[:, None], (16, 64, 3))
    [before] = frames_of(clip("in.mkv", [0], ramp, codec="ffv1", pix_fmt="yuv420p10le"))
    same("in.mkv", "-o", "out.mkv", "--codec", "ffv1", *device)
    [after] = frames_of("out.mkv")
    assert len(np.unique(planes(before)[0])) > 48  # Eight bits would have 14 levels here.
    for old, new in zip(planes(before), planes(after), strict=True):
        assert np.abs(old - new).max() <= (0 if device else 1)


@pytest.mark.parametrize("flags", [(), ("--tile", "16"), ("--pixel", "bgr")], ids=str)
def test_an_upscaled_frame_is_the_one_that_the_host_makes(flags, monkeypatch, request):
    clip("in.mp4", [0], SMOOTH, options={"crf": "0"}, prepare=lambda file, video: video.set_display_rotation(90))
    run(UPSCALER, "in.mp4", "-o", "host.mp4", *LOSSLESS, *flags)
    request.getfixturevalue("no_host_colours")
    run(UPSCALER, "in.mp4", "-o", "device.mp4", *LOSSLESS, *flags, "--device", "vulkan", "--precision", "fp16")
    for host, device in zip(*(planes(frames_of(name)[0]) for name in ("host.mp4", "device.mp4")), strict=True):
        assert np.abs(host - device).mean() < 1.2
        assert np.abs(host - device).max() <= 5


def test_tiles_that_part_pairs_of_pixels_leave_no_seam(tmp_path, no_host_colours):
    lines = ["Input in 0 1 in 0=0 1=0 2=3", "ConvolutionDepthWise out 1 1 in out 0=3 1=3 6=27 7=3"]
    model = write_model(tmp_path, lines, bytes(4) + np.full(27, 1 / 9, "<f4").tobytes())
    clip("in.mp4", [0], SMOOTH[:34, :46])
    for name, tile in (("whole.mp4", "64"), ("tiled.mp4", "17")):
        run(str(model), "in.mp4", "-o", name, "--range", "0,1", "--tile", tile, *LOSSLESS, *ON_DEVICE)
    whole, tiled = (planes(frames_of(name)[0]) for name in ("whole.mp4", "tiled.mp4"))
    np.testing.assert_array_equal(whole[0], tiled[0])
    assert max(np.abs(a - b).max() for a, b in zip(whole[1:], tiled[1:], strict=True)) <= 2


def test_boxes_are_found_in_the_planes_and_drawn_on_them(request, monkeypatch):
    scene = np.asarray(Image.open(MODELS / "shapes/input.png").convert("RGB"))
    [before] = frames_of(clip("in.mp4", [0], scene, options={"crf": "0"}))
    [host] = parsed(run(SHAPES, "in.mp4", "--json", "-o", "host/").stdout)
    request.getfixturevalue("no_host_colours")
    [device] = parsed(run(SHAPES, "in.mp4", "--json", "-o", "out.mp4", *LOSSLESS, *ON_DEVICE).stdout)
    boxes = [np.array(sorted(box["xyxy"] for box in line["boxes"])) for line in (host, device)]
    assert len(boxes[0]) > 1
    np.testing.assert_allclose(*boxes, atol=1)
    [after], drawn = frames_of("out.mp4"), np.asarray(Image.open("host/in-000000.png"))
    marked = (drawn != rgb(before)).any(2)
    assert (planes(after)[0] != planes(before)[0])[~marked].mean() < 0.01
    assert np.median(np.abs(rgb(after) - drawn)[marked]) < 12
