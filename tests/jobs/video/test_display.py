from fractions import Fraction

import av
import av.filter
import numpy as np
import pytest
from PIL import Image

from tests.jobs.running import pixels
from tests.jobs.video.clips import LOSSLESS, clip, frames_of, rgb, same

BLOCKS = np.array([[(200, 30, 30), (30, 200, 30), (30, 30, 200)], [(220, 220, 40), (20, 20, 20), (230, 230, 230)]])
SCENE = BLOCKS.astype(np.uint8).repeat(16, 0).repeat(16, 1)


def as_played(frame):
    """Each pixel goes where the display matrix sends it, as ISO 14496-12 defines that."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    turn = np.eye(2) if matrix is None else np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2] / 65536
    rows, columns = np.indices((frame.height, frame.width))
    places = np.rint(np.dstack([columns, rows]) @ turn).astype(int)
    x, y = np.moveaxis(places - places.min((0, 1)), 2, 0)
    shown = np.zeros((y.max() + 1, x.max() + 1, 3), int)
    shown[y, x] = rgb(frame)
    return shown


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(("degrees", "output"), [(0, "out.mp4"), (90, "out.mkv"), (180, "out.webm"), (270, "out.mov")])
def test_the_model_and_the_result_show_what_a_player_shows(degrees, output, is_mirrored):
    clip("in.mp4", [0], SCENE, prepare=lambda file, video: video.set_display_rotation(degrees, hflip=is_mirrored))
    expected = as_played(frames_of("in.mp4")[0])
    same("in.mp4", "-o", "seen/")
    np.testing.assert_array_equal(pixels("seen/in-000000.png"), expected)
    same("in.mp4", "-o", output, *LOSSLESS)
    assert np.abs(as_played(frames_of(output)[0]) - expected).mean() < 4


@pytest.mark.parametrize(
    ("shape", "degrees", "size"),
    [(Fraction(2), 0, (96, 32)), (Fraction(2, 3), 0, (48, 48)), (Fraction(2), 90, (32, 96))],
)
def test_pixels_that_are_not_square_are_stretched(shape, degrees, size):
    clip(
        "in.mp4", [0], SCENE, sample_aspect_ratio=shape, prepare=lambda file, video: video.set_display_rotation(degrees)
    )
    expected = np.asarray(Image.fromarray(np.rot90(SCENE, degrees // 90)).resize(size, Image.Resampling.NEAREST))
    same("in.mp4", "-o", "seen/")
    assert np.abs(pixels("seen/in-000000.png") - expected).mean() < 8
    same("in.mp4", "-o", "out.mkv", *LOSSLESS)
    assert np.abs(as_played(frames_of("out.mkv")[0]) - expected).mean() < 10
    with av.open("out.mkv") as file:
        assert (file.streams.video[0].sample_aspect_ratio or 1) == 1


def test_a_turn_that_is_no_right_angle_is_done_once():
    clip("in.mp4", [0], SCENE, prepare=lambda file, video: video.set_display_rotation(30))
    same("in.mp4", "-o", "out.mp4", *LOSSLESS)
    [frame] = frames_of("out.mp4")
    assert frame.rotation == 0
    assert np.median(np.abs(rgb(frame) - np.asarray(Image.fromarray(SCENE).rotate(30)))) < 4


def test_a_change_of_size_is_named():
    with open("in.ts", "wb") as joined:  # noqa: PTH123
        for scene in (SCENE, SCENE[:, :32]):
            joined.write(clip("part.ts", range(4), scene).read_bytes())
    assert "frames of 48x32, so those of 32x32 are stretched" in same("in.ts", "-o", "out.mp4").stderr
    assert [frame.width for frame in frames_of("out.mp4")] == [48] * 8
