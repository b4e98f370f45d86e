import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ncnnpy.jobs.video import job
from tests.jobs.running import (
    DIGITS,
    MODELS,
    SHAPES,
    UPSCALER,
    editions,
    names,
    parsed,
    pixels,
    process,
    run,
    wait_until,
)
from tests.jobs.video.clips import clip, frames_of, number_of, numbered, rgb, same, sound_of


def orange(index):
    return np.full((16, 24, 3), (200, 60 + index % 100, 30), np.uint8)


def turned(file, video):
    video.set_display_rotation(90)


def contents(name):
    with av.open(name) as file:
        return list(file.decode(video=0)), file.duration, sound_of(name)


@pytest.mark.parametrize(
    ("suffix", "times", "made"),
    [
        (".mp4", range(25), {"prepare": turned}),
        (".mov", [0, 1, 2, 7, 8, 20], {"colorspace": 1}),
        (".mkv", [0, 3, 4, 15], {}),  # Whole packets of sound: Matroska does not say that the last one is short.
        (".webm", range(5), {"codec": "libvpx-vp9", "sound": "libopus"}),
    ],
)
def test_a_clip_doubles_and_keeps_its_timing_rotation_colours_and_sound(suffix, times, made):
    clip(f"in{suffix}", times, orange, **{"sound": "aac", **made})
    run(UPSCALER, f"in{suffix}", "-o", f"out{suffix}")
    (before, duration, sound), (after, new_duration, new_sound) = contents(f"in{suffix}"), contents(f"out{suffix}")
    assert [(x.time, 2 * x.width, 2 * x.height) for x in before] == [(x.time, x.width, x.height) for x in after]
    assert {x.rotation for x in after} == {90 if "prepare" in made else 0}
    assert new_duration == duration
    np.testing.assert_array_equal(new_sound, sound)
    for old, new in zip(before, after, strict=True):
        assert np.abs(np.median(rgb(old), (0, 1)) - np.median(rgb(new), (0, 1))).max() <= 5


def test_a_detector_sees_a_turned_clip_upright_and_draws_on_it():
    scene = np.asarray(Image.open(MODELS / "shapes/input.png").convert("RGB"))
    clip("in.mp4", [0], np.rot90(scene, -1), prepare=turned)
    scene = np.rot90(rgb(frames_of("in.mp4")[0]))
    Image.fromarray(scene.astype(np.uint8)).save("scene.png")
    [still] = parsed(run(SHAPES, "scene.png", "--json", "-o", "still.png").stdout)
    [line] = parsed(run(SHAPES, "in.mp4", "--json", "-o", "out.mp4").stdout)
    assert (line["input"], line["frame"], line["time"]) == ("in.mp4", 0, 0)
    assert line["boxes"] == still["boxes"] != []
    shown = np.rot90(rgb(frames_of("out.mp4")[0]))
    assert np.abs(shown - np.asarray(Image.open("still.png"))).mean() < np.abs(shown - scene).mean()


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
        (["in.mp4", "-o", "out.avi"], "name a folder, a .jsonl or one of"),
        (["in.mp4", "-o", "x" * 300 + ".mp4"], "too long"),
        (["in.mp4", "-o", "out.mp4", "--codec", "libx246"], "the nearest are 'libx26"),
        (["in.mp4", "-o", "out.mp4", "--codec", "aac"], "no video encoder 'aac'"),
        (["in.mp4", "-o", "out.webm", "--codec", "libx264"], "cannot hold libx264"),
        (["in.mp4", "-o", "out.mp4", "--crf", "60"], "from 0 to 51"),
        (["in.mp4", "-o", "out.mkv", "--codec", "ffv1", "--crf", "3"], "leave --crf out"),
        (["in.mp4", "-o", "out.jsonl", "--crf", "3"], "for writing a video"),
        (["in.mp4", "-o", "out.mp4", "--fps", "30"], "keep their times"),
        ([str(MODELS / "shapes/input.png"), "-o", "out.mp4"], "--fps 24"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(arguments, words):
    clip("in.mp4", range(3), orange, sound="aac")
    Path("cut.mp4").write_bytes(Path("in.mp4").read_bytes()[:500])
    assert words in run(UPSCALER, *arguments, status=1).stderr
    assert names(".") == ["cut.mp4", "in.mp4"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "out.mp4", "--scale", "16"], "libx264, as 19200x256"),
        (["-o", "out.mov", "--codec", "h263"], "h263, as 2400x32"),
        (["-o", "out/", "--format", "webp", "--scale", "16"], "WEBP holds 16383 pixels"),
    ],
)
def test_a_size_that_the_format_cannot_hold_is_refused_before_any_frame(flags, words, monkeypatch):
    clip("in.mp4", range(3), np.zeros((16, 1200, 3), np.uint8))
    monkeypatch.setattr(job.VideoJob, "_started", lambda *arguments: pytest.fail("the work began"))
    assert words in run(UPSCALER, "in.mp4", *flags, status=1).stderr
    assert names(".") == ["in.mp4"]


@pytest.mark.parametrize(
    ("codec", "output", "coding"),
    [
        ("hevc", "out.mp4", "hevc"),
        ("libsvtav1", "out.webm", "av1"),
        ("mpeg4", "out.mp4", "mpeg4"),
        ("mjpeg", "out.mkv", "mjpeg"),
        ("prores_ks", "out.mov", "prores"),
        ("png", "out.mov", "png"),
    ],
)
def test_any_encoder_keeps_the_times_and_the_colours(codec, output, coding, capfd):
    times = [0, 1, 2, 7, 8, 20]
    before = frames_of(clip("in.mp4", times, lambda index: orange(8 * index).repeat(4, 0).repeat(4, 1), colorspace=1))
    same("in.mp4", "-o", output, "--codec", codec)
    assert capfd.readouterr().err == ""
    with av.open(output) as file:
        assert file.streams.video[0].codec_context.codec.canonical_name == coding
    for old, new in zip(before, frames_of(output), strict=True):
        assert new.time == old.time
        assert np.abs(rgb(old) - rgb(new)).mean() < 3


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_a_higher_crf_makes_a_smaller_file(codec):
    clip("in.mp4", range(4))
    for crf in ("5", "30"):
        same("in.mp4", "-o", f"{crf}.mp4", "--codec", codec, "--crf", crf)
    assert Path("30.mp4").stat().st_size < 0.7 * Path("5.mp4").stat().st_size


def test_a_video_becomes_a_folder_of_frames_that_resumes():
    frames = frames_of(clip("in.mp4", range(4)))
    assert "wrote 4 files into out/" in same("in.mp4", "-o", "out/").stderr
    assert names("out") == [f"in-00000{i}.png" for i in range(4)]
    before = editions("out")
    Path("out/in-000002.png").write_bytes(b"cut")
    assert "3 frames were finished before" in same("in.mp4", "-o", "out/").stderr
    assert [name for name, edition in editions("out").items() if edition != before[name]] == ["in-000002.png"]
    for index, frame in enumerate(frames):
        np.testing.assert_array_equal(pixels(f"out/in-00000{index}.png"), rgb(frame))


@pytest.mark.parametrize(("fps", "period"), [("8", 1 / 8), ("29.97", 1001 / 30000), ("1/2", 2)])
def test_a_folder_of_frames_becomes_a_video_in_the_order_of_their_numbers(fps, period):
    Path("in").mkdir()
    for index in range(12):
        Image.fromarray(numbered(index)).save(f"in/frame{index}.png")
    same("in", "-o", "out.mp4", "--fps", fps)
    frames = frames_of("out.mp4")
    assert [number_of(frame) for frame in frames] == list(range(12))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(12) * period)
    Path("in/frame5.png").write_bytes(b"cut")
    assert "frame5.png" in same("in", "-o", "out.mp4", "--fps", fps, status=1).stderr
    assert len(frames_of("out.mp4")) == 12


def test_pictures_with_odd_sides_keep_their_size_and_their_colours():
    Image.fromarray(orange(0)[:15, :21]).save("in.png")
    same("in.png", "-o", "out.mp4", "--fps", "1")
    [frame] = frames_of("out.mp4")
    assert frame.colorspace == 1
    assert np.abs(rgb(frame) - orange(0)[:15, :21]).max() <= 3


def test_frames_in_batches_keep_their_own_answers(monkeypatch):
    clip("in.mp4", range(7))
    alone = parsed(run(DIGITS, "in.mp4", "--json").stdout)
    monkeypatch.setattr(job, "_HOSTS", ())
    monkeypatch.setattr(job, "BATCH_FRAMES", 4)
    together = parsed(run(DIGITS, "in.mp4", "--json", "--device", "vulkan", "--precision", "fp32").stdout)
    assert [line["frame"] for line in together] == list(range(7))
    scores = [[[entry["score"] for entry in line["classes"]] for line in lines] for lines in (alone, together)]
    np.testing.assert_allclose(*scores, atol=0.02)


def test_a_video_is_written_through_a_link_with_the_old_mode_and_leaves_no_thread():
    clip("in.mp4", range(3))
    Path("real.mp4").touch(0o600)
    Path("link.mp4").symlink_to("real.mp4")
    same("in.mp4", "-o", "link.mp4")
    assert Path("link.mp4").is_symlink()
    assert (len(frames_of("real.mp4")), Path("real.mp4").stat().st_mode & 0o777) == (3, 0o600)
    assert not {"ncnnpy-decode", "ncnnpy-encode"} & {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_full_disk_leaves_the_old_video_and_one_line(output):
    clip("in.mp4", range(60), lambda index: np.random.default_rng(index).integers(0, 256, (48, 64, 3), np.uint8))
    Path(output).write_bytes(b"old")
    done = subprocess.run(
        [sys.executable, "-m", "ncnnpy", "run", UPSCALER, "in.mp4", "-o", output, "--device", "cpu"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, f"error: cannot write {output}: File too large")
    assert "Traceback" not in done.stderr
    assert (names("."), Path(output).read_bytes()) == (["in.mp4", output], b"old")


def test_ctrl_c_leaves_the_old_video_and_no_draft():
    clip("in.mp4", range(3000), orange, options={"preset": "ultrafast"})
    Path("out.mp4").write_bytes(b"old")
    arguments = ("ncnnpy", "run", UPSCALER, "in.mp4", "-o", "out.mp4", "--device", "cpu", "--json")
    with process(
        *arguments, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        child.stdout.readline()  # Left unread, the rest fills the pipe, so the job cannot end first.
        child.send_signal(signal.SIGINT)
        wait_until(lambda: child.poll() is not None)
    assert child.returncode == -signal.SIGINT
    assert (names("."), Path("out.mp4").read_bytes()) == (["in.mp4", "out.mp4"], b"old")
