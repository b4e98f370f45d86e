from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.jobs.running import DIGITS, MODELS, SHAPES, UPSCALER, names, parsed, run

RATE = 8000


def clip(name, times, pixels=None, rotation=0, codec="libx264", sound="aac", matrix=None):
    """A tone, and a frame at each of `times` in 1/25 s: by default an orange that brightens."""
    with av.open(name, "w") as file:
        video, audio = file.add_stream(codec, 25), file.add_stream(sound, RATE, layout="mono")
        video.height, video.width = (16, 24) if pixels is None else pixels.shape[:2]
        if matrix:
            video.codec_context.colorspace = matrix
        if rotation:
            video.set_display_rotation(rotation)
        for index, time in enumerate(times):
            shown = np.full((16, 24, 3), (200, 60 + index % 100, 30), np.uint8) if pixels is None else pixels
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(shown))
            frame = frame.reformat(format="yuv420p", dst_colorspace=matrix)
            frame.pts, frame.time_base = time, Fraction(1, 25)
            file.mux(video.encode(frame))
        tone = np.sin(np.arange((times[-1] + 1) * RATE // 25, dtype=np.float32) / 3)[None]
        samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        samples.sample_rate, samples.pts = RATE, 0
        file.mux([*audio.encode(samples), *video.encode(), *audio.encode()])


def contents(name):
    with av.open(name) as file:
        frames, duration = list(file.decode(video=0)), file.duration
    with av.open(name) as file:
        sound = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])
    return frames, duration, sound


def rgb(frame):
    return frame.to_ndarray(format="rgb24").astype(int)


@pytest.mark.parametrize(
    ("suffix", "times", "made"),
    [
        (".mp4", range(25), {"rotation": 90}),
        (".mov", [0, 1, 2, 7, 8, 20], {"matrix": 1}),
        (".mkv", [0, 3, 4, 15], {}),  # Whole packets of sound: Matroska does not say that the last one is short.
        (".webm", range(5), {"codec": "libvpx-vp9", "sound": "libopus"}),
    ],
)
def test_a_clip_doubles_and_keeps_its_timing_rotation_colours_and_sound(suffix, times, made):
    clip(f"in{suffix}", times, **made)
    run(UPSCALER, f"in{suffix}", "-o", f"out{suffix}")
    (before, duration, sound), (after, new_duration, new_sound) = contents(f"in{suffix}"), contents(f"out{suffix}")
    assert [(x.time, 2 * x.width, 2 * x.height) for x in before] == [(x.time, x.width, x.height) for x in after]
    assert {x.rotation for x in after} == {made.get("rotation", 0)}
    assert new_duration == duration
    np.testing.assert_array_equal(new_sound, sound)
    for old, new in zip(before, after, strict=True):
        assert np.abs(np.median(rgb(old), (0, 1)) - np.median(rgb(new), (0, 1))).max() <= 5


def test_a_detector_sees_a_turned_clip_upright_and_draws_on_it():
    scene = np.asarray(Image.open(MODELS / "shapes/input.png").convert("RGB"))
    clip("in.mp4", [0], np.rot90(scene, -1), rotation=90)
    scene = np.rot90(rgb(contents("in.mp4")[0][0]))
    Image.fromarray(scene.astype(np.uint8)).save("scene.png")
    [still] = parsed(run(SHAPES, "scene.png", "--json", "-o", "still.png").stdout)
    [line] = parsed(run(SHAPES, "in.mp4", "--json", "-o", "out.mp4").stdout)
    assert (line["input"], line["frame"], line["time"]) == ("in.mp4", 0, 0)
    assert line["boxes"] == still["boxes"] != []
    shown = np.rot90(rgb(contents("out.mp4")[0][0]))
    assert np.abs(shown - np.asarray(Image.open("still.png"))).mean() < np.abs(shown - scene).mean()


def test_a_clip_that_was_cut_short_is_mentioned():
    clip("in.avi", range(50), codec="mpeg4", sound="pcm_s16le")
    whole = Path("in.avi").read_bytes()
    Path("in.avi").write_bytes(whole[: whole.index(b"00dc", whole.index(b"movi") + 800)])
    assert "of the 50 frames" in run(DIGITS, "in.avi").stderr


def test_lines_for_frames_resume():
    clip("in.mp4", range(5))
    results = Path("frames.jsonl")
    assert "wrote frames.jsonl\n" in run(DIGITS, "in.mp4", "-o", results.name).stderr
    results.write_bytes(b"".join(results.read_bytes().splitlines(keepends=True)[:4])[:-9])
    assert "3 frames were finished before" in run(DIGITS, "in.mp4", "-o", results.name).stderr
    lines = parsed(results.read_text())
    assert [(x["frame"], x["time"], len(x["classes"])) for x in lines] == [(i, i / 25, 5) for i in range(5)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in.mp4", "-o", "out.png"], ".mp4"),
        (["in.mp4", "-o", "in.mp4"], "is an input"),
        (["in.mp4", "-o", "out.webm"], "cannot hold the sound"),
        (["in.mp4", "in.mp4"], "by itself"),
        (["in.mp4", "-o", "out.mp4", "--task", "raw"], "frame 0: raw outputs cannot be drawn"),
        (["cut.mp4", "-o", "out.mp4"], "cut.mp4"),
        (["lost.mp4", "-o", "out.mp4"], "lost.mp4"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(arguments, words):
    clip("in.mp4", range(3))
    Path("cut.mp4").write_bytes(Path("in.mp4").read_bytes()[:500])
    assert words in run(UPSCALER, *arguments, status=1).stderr
    assert names(".") == ["cut.mp4", "in.mp4"]
