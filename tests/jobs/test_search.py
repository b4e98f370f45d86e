import os
from pathlib import Path

import pytest

from ncnnpy.tasks.result import Result
from tests.jobs.running import UPSCALER, names, pictures, run


@pytest.fixture(autouse=True)
def photo(in_empty_folder):
    pictures("in/a.png")


@pytest.mark.parametrize("inputs", [["in", "--recursive"], ["in/**/*"], ["in/**"]])
def test_links_are_followed_but_not_round_in_circles(inputs):
    pictures("in/sub/b.png", "elsewhere/c.png", "outside.png")
    back = {"in/again": "sub", "in/self": ".", "in/sub/up": "../..", "elsewhere/home": "../in"}
    for link, target in {**back, "in/linked": "../elsewhere", "in/d.png": "a.png"}.items():
        Path(link).symlink_to(target)
    said = run(UPSCALER, *inputs, "-o", "out").stderr
    assert names("out") == ["a.png", "d.png", "linked/c.png", "sub/b.png"]
    assert "passed over in/again, in/linked/home, in/self, in/sub/up: a link" in said


@pytest.mark.parametrize("inputs", ["in", "in/*.png"])
def test_what_cannot_be_read_is_named_and_the_rest_is_done(inputs):
    os.mkfifo("in/pipe.png")
    for link, target in {"in/zero.png": "/dev/zero", "in/broken.png": "lost", "in/loop.png": "loop.png"}.items():
        Path(link).symlink_to(target)
    said = run(UPSCALER, inputs, "-o", "out", status=1).stderr
    assert names("out") == ["a.png"]
    assert "passed over in/pipe.png, in/zero.png: not a regular file" in said
    assert all(name in said for name in ("broken.png", "loop.png"))


def test_other_files_and_folders_are_named():
    pictures("in/.b.png", "in/sub.png/c.png")
    for name in ("z.CR2", "clip.mov", ".DS_Store", *(f"{i}.txt" for i in range(30))):
        Path("in", name).touch()
    said = run(UPSCALER, "in", "-o", "out").stderr
    assert all(x in said for x in ("in/.b.png: hidden", "in/sub.png: a subfolder", "clip.mov, in/z.CR2 and 12 more"))
    assert "DS_Store" not in said


def test_a_heic_beside_its_jpeg_does_not_stop_the_job():
    pictures("in/b.jpg")
    Path("in/b.HEIC").touch()
    assert "passed over in/b.HEIC" in run(UPSCALER, "in", "-o", "out").stderr
    assert names("out") == ["a.png", "b.png"]


def test_a_subfolder_that_cannot_be_read_fails_alone(monkeypatch):
    def scandir(path, usual=os.scandir):
        if Path(path).name == "locked":  # The tests may be run by root, whom no mode stops.
            raise PermissionError(13, "Permission denied", path)
        return usual(path)

    pictures("in/locked/b.png", "in/open/c.png")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert "the folder in/locked: Permission" in run(UPSCALER, "in", "--recursive", "-o", "out", status=1).stderr
        assert "the folder in/locked: Permission" in run(UPSCALER, "in/locked", status=1).stderr
    assert names("out") == ["a.png", "open/c.png"]


def test_an_unforeseen_error_fails_one_input(monkeypatch):
    pictures("in/b.png")
    usual = Result.save
    monkeypatch.setattr(Result, "save", lambda self, x, **rest: 1 / 0 if x.stem == "a" else usual(self, x, **rest))
    assert "in/a.png: ZeroDivisionError" in run(UPSCALER, "in", "-o", "out", status=1).stderr
    assert names("out") == ["b.png"]


def test_an_output_that_cannot_be_a_file_fails_alone():
    long = "x" * 251
    pictures("in/b.png", "in/c.png", f"in/{long}.png")
    Path("out/b.tiff").mkdir(parents=True)
    os.mkfifo("out/c.tiff")
    said = run(UPSCALER, "in", "-o", "out", "--format", "tiff", status=1).stderr
    assert all(
        x in said for x in ("b.tiff: it is a folder", "c.tiff: it is not a regular", "x.tiff: File name too long")
    )
    assert names("out") == ["a.tiff"]
