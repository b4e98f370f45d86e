import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import ncnnpy
from ncnnpy.commands.common.progress import JobBar
from ncnnpy.tasks.task_runner import TaskRunner
from tests.jobs.running import DIGITS, UPSCALER, assert_same_pictures, names, parsed, pictures, pixels, run


@pytest.fixture(autouse=True)
def photos():
    pictures("in/a.png", "in/b.v2.JPG", "in/sub/a.png", "in/.hidden/c.png", "in/._a.png", "more/a.png")
    Path("in/notes.txt").write_text("not a picture")


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        (["in"], ["a.png", "b.v2.png"]),
        (["in", "--recursive", "--format", "jpg"], ["a.jpg", "b.v2.jpg", "sub/a.jpg"]),
        (["in/*"], ["a.png", "b.v2.png"]),
        (["in/**/a.*"], ["a.png", "sub/a.png"]),
        (["in", "more"], ["in/a.png", "in/b.v2.png", "more/a.png"]),
        (["in/sub/a.png", "in/b.v2.JPG"], ["a.png", "b.v2.png"]),
    ],
)
def test_outputs_mirror_the_pictures(arguments, made):
    run(UPSCALER, *arguments, "-o", "out")
    assert names("out") == made


@pytest.mark.parametrize("folder", ["out.v1/", "made.before"])
def test_a_folder_may_have_a_dot(folder):
    Path("made.before").mkdir()
    run(DIGITS, "in", "-o", folder)
    assert names(folder) == ["a.npz", "b.v2.npz"]


def test_results_below_the_inputs_are_not_taken_for_inputs():
    for _ in range(2):
        run(UPSCALER, "in", "--recursive", "-o", "in/large")
    assert names("in/large") == ["a.png", "b.v2.png", "sub/a.png"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in", "-o", "out.doc"], ".npz, .jsonl"),
        (["in", "-o", "out.npz"], "name a folder"),
        (["in/a.png", "more/A.jpg", "-o", "out"], "both"),
        (["in", "-o", "out", "--format", "png", "--task", "embed"], "out: embed outputs cannot be drawn"),
        (["x.npy", "-o", "out.png"], "no picture to draw on"),
        (["in", "-o", "unmounted"], "link to a folder that is missing"),
        (["in", "-o", "plain"], "not a folder"),
        (["in/sub/../a.png", "-o", "in/a.png"], "is an input"),
        (["in", "-o", "in"], "is an input"),
        (["."], "--recursive"),
        (["in/*.gif"], "no picture matches"),
        (["lost.png", "-o", "out"], "lost.png"),
        (["in", "-o", "-"], "2 inputs"),
        (["-", "in"], "only input"),
        (["-"], "stdin is empty"),
        (["in/a.png", "-o", "-", "--json"], "both write to stdout"),
        (["in", "--device", "cpu,cpu"], "twice"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(arguments, words):
    Path("plain").touch()
    Path("unmounted").symlink_to("drive/photos")
    before = set(Path().rglob("*"))
    assert words in run(UPSCALER, *arguments, status=1).stderr
    assert set(Path().rglob("*")) == before


def test_mixed_sizes_come_back_in_order_and_as_they_would_alone():
    files = [f"mixed/{i:02}.png" for i in range(24)]
    pictures(*files[::2])
    pictures(*files[1::2], size=(5, 7))
    lines = parsed(run(UPSCALER, "mixed", "-o", "out", "--json", "--threads", "12").stdout)
    assert [(x["input"], x["width"]) for x in lines] == [(str(Path(x)), (16, 10)[i % 2]) for i, x in enumerate(files)]
    alone = ncnnpy.Predictor(UPSCALER, device="cpu")
    for file in files:
        assert np.abs(pixels(Path("out", Path(file).name)) - alone(file).array).max() <= 1


def test_a_list_of_devices_shares_the_work(monkeypatch):
    used, usual = set(), TaskRunner.predict_for
    monkeypatch.setattr(TaskRunner, "predict_for", lambda x, *rest: used.add(x.net.device.id) or usual(x, *rest))
    run(UPSCALER, "in", "--recursive", "-o", "both", "--device", "cpu,vulkan", "--threads", "1")
    assert used == {"cpu", "vulkan:0"}
    run(UPSCALER, "in", "--recursive", "-o", "one")
    assert_same_pictures("both", "one")


def test_all_devices_are_vulkan_ones():
    summary = run(UPSCALER, "in/a.png", "-o", "a.png", "--device", "all").stderr
    assert summary.splitlines()[-1].startswith("vulkan:")
    assert "cpu" not in summary


def test_a_picture_goes_from_stdin_to_stdout():
    result = run(UPSCALER, "-", "-o", "-", stdin=Path("in/a.png").read_bytes())
    run(UPSCALER, "in/a.png", "-o", "a.png")
    assert result.stdout_bytes == Path("a.png").read_bytes()
    assert pixels(io.BytesIO(run(UPSCALER, "in/a.png", "-o", "-", "--format", "jpg").stdout_bytes)).shape == (12, 16, 3)


def test_an_error_in_a_pipe_speaks_of_stdin():
    [line] = parsed(run(UPSCALER, "-", "--json", stdin=b"words", status=1).stdout)
    assert line["input"] == "-"
    assert line["error"].startswith("stdin is not an image")


@pytest.mark.parametrize(
    ("library", "module", "arguments", "extra"),
    [("av", "video", ["a.mp4"], "video"), ("distributed", "cluster", ["in", "--scheduler", "127.0.0.1:1"], "cluster")],
)
def test_a_missing_extra_says_how_to_install_it(library, module, arguments, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delattr(sys.modules["ncnnpy.jobs"], module, raising=False)  # so that the old one is put back
    for name in [name for name in sys.modules if name.startswith(f"ncnnpy.jobs.{module}")]:
        monkeypatch.delitem(sys.modules, name)
    assert f'pip install "ncnnpy[{extra}]"' in run(UPSCALER, *arguments, status=1).stderr


def test_the_bar_shows_the_rate_and_leaves_out_what_was_finished(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(os, "environ", {"TERM": "xterm", "COLUMNS": "120"})
    bar = JobBar("inputs", 10)
    bar.advance(was_finished=True)
    bar.advance()
    bar.hide()
    assert all(words in screen.getvalue() for words in ("1/9", "a second", "left"))
