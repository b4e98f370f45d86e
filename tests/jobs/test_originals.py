"""Files that a job did not make."""

import os
import shutil
from pathlib import Path

import pytest

from tests.jobs.running import UPSCALER, editions, names, pictures, pixels, run

CLIP = Path(__file__).with_name("version_1") / "clip.mp4"


@pytest.mark.parametrize(
    "arguments",
    [
        ["in", "--recursive", "-o", "in/best"],
        ["in", "--overwrite", "-o", "in/best"],
        ["in/**/*.png", "-o", "in/best"],
        ["in", "--recursive", "-o", "shortcut"],
        ["in/a.png", "-o", "in/best"],
        ["in/best/a.jpg", "-o", "in/best"],
        ["albums", "--recursive", "-o", "in/best"],
    ],
)
def test_an_original_inside_the_input_folder_is_never_replaced(arguments):
    pictures("in/a.png", "in/best/a.png", "in/best/a.jpg", "albums/a.png")
    Path("shortcut").symlink_to("in/best")
    Path("albums/linked").symlink_to("../in")
    before = editions("in/best")
    assert "no job has made it" in run(UPSCALER, *arguments, status=1).stderr
    assert editions("in/best") == before


def test_a_still_beside_its_video_is_never_replaced():
    pictures("in/a-000001.png", "in/b-000001.png")
    shutil.copy(CLIP, "in/a.mp4")
    before = editions("in")
    assert "a-000001.png: it is in an input folder" in run(UPSCALER, "in/a.mp4", "-o", "in", status=1).stderr
    assert editions("in") == before
    Path("in/a-000001.png").unlink()
    run(UPSCALER, "in/a.mp4", "-o", "in")
    run(UPSCALER, "in/a.mp4", "-o", "in", "--overwrite")


def test_outputs_inside_the_input_folder_are_remade_until_a_user_replaces_them():
    pictures("in/a.png", "mine.png")
    run(UPSCALER, "in", "-o", "in/large")
    run(UPSCALER, "in", "-o", "in/large", "--scale", "3")
    os.truncate("in/large/a.png", 80)
    run(UPSCALER, "in", "-o", "in/large", "--scale", "3")
    assert pixels("in/large/a.png").shape == (18, 24, 3)
    shutil.copy("mine.png", "in/large/a.png")
    run(UPSCALER, "in", "-o", "in/large", status=1)
    assert Path("in/large/a.png").read_bytes() == Path("mine.png").read_bytes()


def test_outputs_beside_their_inputs_are_not_taken_for_inputs():
    pictures("in/a.jpg")
    run(UPSCALER, "in", "-o", "in")
    pictures("in/b.jpg")
    assert "1 input was finished before" in run(UPSCALER, "in", "-o", "in").stderr
    assert names("in") == ["a.jpg", "a.png", "b.jpg", "b.png"]


@pytest.mark.parametrize("folder", ["out", "in/best"])
def test_keep_existing_leaves_a_file_and_does_not_call_it_finished(folder):
    pictures("in/a.png", "in/b.png", f"{folder}/a.png")
    before = editions(folder)
    assert "1 result was there before" in run(UPSCALER, "in", "-o", folder, "--keep-existing").stderr
    assert before.items() < editions(folder).items()
    assert "a.png" in run(UPSCALER, "in", "-o", folder, status=int(folder != "out")).stderr


@pytest.mark.parametrize(("source", "output"), [("a.png", "b.png"), ("a.png", "b.npz"), ("a.mp4", "b.mp4")])
def test_keep_existing_leaves_a_single_file(source, output):
    pictures("a.png")
    shutil.copy(CLIP, "a.mp4")
    Path(output).write_text("mine")
    run(UPSCALER, source, "-o", output, "--keep-existing")
    assert Path(output).read_text() == "mine"
    assert "contradict" in run(UPSCALER, source, "-o", output, "--keep-existing", "--overwrite", status=1).stderr


def test_a_stranger_in_another_folder_is_replaced_with_a_word():
    pictures("in/a.png", "in/b.png", "out/b.png")
    assert "replaced out/b.png, which" in run(UPSCALER, "in", "-o", "out").stderr
    assert "replaced" not in run(UPSCALER, "in", "-o", "out", "--overwrite").stderr
