"""Frame interpolation on a video. The models fade, so a frame's gray level tells the moment that it shows."""

import gc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.video.retiming import Retimed
from ncnnpy.jobs.video.source import Stills
from ncnnpy.pictures.picture import Picture
from tests.jobs.running import names, pixels, run
from tests.jobs.video.clips import LOSSLESS, clip, frames_of, rgb, sound_of
from tests.tasks.several.graphs import FADE, MEAN, RIFE, written

STEADY, UNEVEN = [0, 1, 2, 3, 4], [0, 1, 5, 6, 8]
LEVELS = [20, 100, 180, 60, 220]


def gray(index):
    return np.full((16, 24, 3), LEVELS[index], np.uint8)


def interpolated(lines, name, times, *flags, output="out.mp4"):
    """The new frames' times. Each frame must show its own moment, and the sound must be the same."""
    clip(name, times, gray, sound="aac", options={"crf": "0"})
    assert "warning" not in run(str(written(Path(), lines)), name, "-o", output, *LOSSLESS, *flags).stderr
    frames, old = frames_of(output), frames_of(name)
    expected = np.interp([x.time for x in frames], [x.time for x in old], [rgb(x).mean() for x in old])
    np.testing.assert_allclose([rgb(frame).mean() for frame in frames], expected, atol=4)
    np.testing.assert_array_equal(sound_of(output), sound_of(name))
    return np.array([frame.time for frame in frames]) - old[0].time


@pytest.mark.parametrize("lines", [FADE, MEAN], ids=["timed", "halving"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_each_gap_is_halved_however_long_it_is(lines, suffix):
    times = interpolated(lines, f"in.{suffix}", UNEVEN, output=f"out.{suffix}")
    np.testing.assert_allclose(times * 25, [0, 0.5, 1, 3, 5, 5.5, 6, 7, 8, 8.5], atol=0.02)


@pytest.mark.parametrize(
    ("lines", "old", "fps", "count"),
    [(FADE, STEADY, 60, 12), (FADE, UNEVEN, 50, 18), (FADE, STEADY, 10, 3), (MEAN, STEADY, 100, 20)],
)
def test_a_named_rate_is_steady(lines, old, fps, count):
    np.testing.assert_allclose(interpolated(lines, "in.mp4", old, "--fps", str(fps)), np.arange(count) / fps, atol=1e-6)


def test_a_model_without_a_time_step_names_its_rates():
    clip("in.mp4", STEADY, gray)
    said = run(str(written(Path(), MEAN)), "in.mp4", "-o", "out.mp4", "--fps", "60", status=1).stderr
    assert "50, 100 or 200, not 60" in " ".join(said.split())
    assert not Path("out.mp4").exists()


def test_a_folder_of_frames_resumes_unless_the_rate_has_changed():
    clip("in.mp4", STEADY, gray)
    model = str(written(Path(), FADE))
    run(model, "in.mp4", "-o", "out/")
    assert names("out") == [f"in-{number:06}.png" for number in range(10)]
    assert "10 frames were finished" in run(model, "in.mp4", "-o", "out/").stderr
    assert "finished" not in run(model, "in.mp4", "-o", "out/", "--fps", "100").stderr
    assert pixels("out/in-000001.png").mean() == pytest.approx(40, abs=3)


def test_pictures_get_a_frame_between_each_two():
    for index in range(3):
        Image.fromarray(gray(index)).save(f"{index}.png")
    run(str(written(Path(), RIFE)), "0.png", "1.png", "2.png", "-o", "out.mp4", "--fps", "10", *LOSSLESS)
    frames = frames_of("out.mp4")
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(6) / 10)
    np.testing.assert_allclose([rgb(frame).mean() for frame in frames[::2]], LEVELS[:3], atol=3)


def test_only_the_pictures_of_one_gap_are_held():
    Image.fromarray(np.zeros((3, 7, 3), np.uint8)).save("0.png")
    frames = Retimed(Stills([Item("0.png")] * 50, Fraction(25)), Fraction(50), 2).frames()
    for _ in range(80):
        next(frames)
    assert sum(type(x) is Picture and x.size == (7, 3) for x in gc.get_objects()) <= 3
