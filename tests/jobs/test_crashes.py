"""Each write of a job fails in turn, and jobs are killed. Nothing earlier is harmed, and a rerun ends cleanly."""

import io
import json
import random
import shutil
import time
from pathlib import Path

import av
import numpy as np
import pytest

from tests.jobs.faults import Disk, attempt, killed
from tests.jobs.running import DIGITS, UPSCALER, pictures, pixels, run

# The command of an earlier run, and that of the job, which replaces some of its results and adds others.
JOBS = {
    "folder": (
        [UPSCALER, "in/0.png", "in/1.png", "other.png", "-o", "out", "--format", "jpg"],
        [UPSCALER, "in", "-o", "out", "--format", "jpg", "--scale", "3"],
    ),
    "lines": (
        [DIGITS, "in/0.png", "in/1.png", "other.png", "-o", "out/a.jsonl", "--mean", "90"],
        [DIGITS, "in", "-o", "out/a.jsonl"],
    ),
    "video": (
        [UPSCALER, "clip.mp4", "-o", "out/a.mp4"],
        [UPSCALER, "clip.mp4", "-o", "out/a.mp4", "--scale", "10", "--crf", "0"],
    ),
    "video frames": (
        [UPSCALER, "clip.mp4", "-o", "out/"],
        [UPSCALER, "clip.mp4", "-o", "out/", "--scale", "3"],
    ),
    "video lines": (
        [DIGITS, "clip.mp4", "-o", "out/a.jsonl", "--mean", "90"],
        [DIGITS, "clip.mp4", "-o", "out/a.jsonl"],
    ),
}
RANDOM_KILLS = 8


class Trial:
    def __init__(self, earlier, command):
        self.command = command
        pictures(*(f"in/{i}.png" for i in range(3)), "other.png")
        noise("clip.mp4")
        Path("out").mkdir()
        Path("out/a.jsonl").write_text('{"my": "note"}\n')
        run(*earlier)
        shutil.copytree("out", "before")
        self._inputs, self._before = contents("in", "clip.mp4"), contents("out")
        self.reset()
        disk, started = Disk(), time.perf_counter()
        assert attempt(command, disk).exit_code == 0
        self.steps, self.seconds, self._clean = disk.steps, time.perf_counter() - started, contents("out")
        assert self._clean != self._before

    def reset(self):
        shutil.rmtree("out")
        shutil.copytree("before", "out")

    def assert_unharmed(self, may_be_torn=False):
        """Each file, and each line, is either as it was or as it should become."""
        assert contents("in", "clip.mp4") == self._inputs
        now = {name: data for name, data in contents("out").items() if not (may_be_torn and name.endswith(".part"))}
        assert self._before.keys() <= now.keys() <= self._clean.keys()
        for name, data in now.items():
            if name.endswith(".jsonl") and may_be_torn:
                data = data[: data.rindex(b"\n") + 1]
            if name.endswith(".jsonl") and data.startswith(self._before[name]):
                clean = entries(self._clean[name])
                assert data.endswith(b"\n")
                assert all(json.loads(x) in clean for x in data.removeprefix(self._before[name]).splitlines())
            else:
                assert data == self._before.get(name) or alike(name, data, self._clean[name])

    def assert_finished(self):
        now = contents("out")
        assert now.keys() == self._clean.keys()
        assert all(alike(name, data, self._clean[name]) for name, data in now.items())

    def assert_recovers(self):
        run(*self.command)
        self.assert_finished()


@pytest.fixture(params=JOBS)
def trial(request):
    return Trial(*JOBS[request.param])


@pytest.mark.parametrize("fault", ["once", "full"])
def test_each_write_fails_in_turn(trial, fault):
    assert trial.steps >= 4
    failures = 0
    for step in range(1, trial.steps + 1):
        trial.reset()
        result = attempt(trial.command, Disk(step, fault))
        trial.assert_unharmed()
        if result.exit_code:
            assert "cannot write out" in result.stderr
            assert "No space left" in result.stderr
            failures += 1
        else:  # Only the record's hints may be lost without a word.
            trial.assert_finished()
        trial.assert_recovers()
    assert failures > trial.steps / 2


def test_a_kill_in_each_write(trial):
    for step in range(1, trial.steps + 1):
        trial.reset()
        assert killed(trial.command, at=step)
        trial.assert_unharmed(may_be_torn=True)
        trial.assert_recovers()


def test_kills_at_random_moments(trial):
    moments = random.Random(0)
    for _ in range(RANDOM_KILLS // 2):
        trial.reset()
        # The second kill meets the recovery from the first.
        for _ in range(2):
            killed(trial.command, after=moments.uniform(0, trial.seconds))
            trial.assert_unharmed(may_be_torn=True)
        trial.assert_recovers()


def noise(name):
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", 25, width=32, height=24, options={"crf": "5"})
        for index, values in enumerate(np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), np.uint8)):
            frame = av.VideoFrame.from_ndarray(values, format="rgb24")
            frame.pts = index
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def contents(*places):
    found = (file for place in map(Path, places) for file in [place, *place.glob("*")])
    return {str(file): file.read_bytes() for file in found if file.is_file() and file.name != ".ncnnpy-job"}


def entries(data):
    return [json.loads(line, parse_float=lambda x: pytest.approx(float(x), abs=1e-4)) for line in data.splitlines()]


def frames(data):
    with av.open(io.BytesIO(data)) as file:
        times, values = zip(*((x.time, x.to_ndarray(format="rgb24")) for x in file.decode(video=0)), strict=True)
    return times, np.array(values, int)


def alike(name, data, clean):
    """The same but for rounding."""
    if data == clean:
        return True
    if name.endswith(".jsonl"):
        return list(map(json.loads, data.splitlines())) == entries(clean)
    read = frames if name.endswith(".mp4") else lambda x: ((), pixels(io.BytesIO(x)))
    (times, values), (clean_times, clean_values) = read(data), read(clean)
    return (times, values.shape) == (clean_times, clean_values.shape) and np.abs(values - clean_values).mean() < 1
