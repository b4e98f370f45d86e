"""What the first release wrote still opens whole. The folder `version_1` holds its outputs, as it left them."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.jobs.running import editions, parsed, pixels, run

# Where the samples were made, and the time that their inputs had.
HOME, TIME = "/tmp/sample", 1_700_000_000


@pytest.fixture(autouse=True)
def samples():
    """A stamp holds a digest of the input's real path, so that digest alone is moved to this folder."""
    shutil.copytree(Path(__file__).with_name("version_1"), ".", dirs_exist_ok=True)
    Path("record").rename("out/.ncnnpy-job")
    for name in ("clip.mp4", "in/0.png", "in/1.png", "in/2.png"):
        os.utime(name, (TIME, TIME))
        edition = f"{Path(name).stat().st_size}:{TIME}000000000"
        there, here = (
            hashlib.sha256(json.dumps([[path, edition]]).encode()).hexdigest()[:16]
            for path in (f"{HOME}/{name}", os.path.realpath(name))
        )
        for file in map(Path, ("out/.ncnnpy-job", "photos.jsonl", "frames.jsonl")):
            file.write_bytes(file.read_bytes().replace(there.encode(), here.encode()))


def skipped(*arguments):
    return [line.get("skipped", False) for line in parsed(run("copy.param", *arguments, "--json").stdout)]


def test_a_folder_goes_on_and_its_outputs_are_then_known_by_their_contents():
    before = editions("out")
    assert skipped("in", "-o", "out") == [True, True, True, False]
    assert before.items() < editions("out").items()
    shutil.copy("out/0.png", "out/1.png")
    assert skipped("in", "-o", "out") == [True, False, True, True]


def test_a_cut_output_is_made_again():
    os.truncate("out/1.png", 90)
    assert skipped("in", "-o", "out") == [True, False, True, False]
    assert (pixels("out/1.png") == pixels("in/1.png")).all()


def test_an_output_that_was_only_begun_is_made_again_in_a_copy():
    record = Path("out/.ncnnpy-job")
    first, *_ = lines = parsed(record.read_text())
    # The file is that of other settings, and the copy has changed its time.
    lines = [
        {**first, "stamp": "other-settings"},
        *lines[1:],
        {**first, "replaces": f"{Path('out/0.png').stat().st_size}:1"},
    ]
    record.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    assert skipped("in", "-o", "out") == [False, True, True, False]


@pytest.mark.parametrize("folder", ["in", "in/../in", "linked"])
def test_lines_go_on_untouched(folder):
    Path("linked").symlink_to("in")
    before = Path("photos.jsonl").read_text()
    assert skipped(folder, "-o", "photos.jsonl") == [True, True, True, False]
    assert [x["input"] for x in parsed(Path("photos.jsonl").read_text().removeprefix(before))] == [f"{folder}/3.png"]


def test_a_line_is_replaced_in_its_place():
    assert skipped("in/1.png", "-o", "photos.jsonl", "--scale", "2") == [False]
    assert [x.get("width") for x in parsed(Path("photos.jsonl").read_text())] == [8, 16, 8, None]


def test_the_frames_of_a_video_go_on():
    results = Path("frames.jsonl")
    kept = "".join(results.read_text().splitlines(keepends=True)[:2])
    results.write_text(kept)
    assert skipped("clip.mp4", "-o", results.name) == [True, True, False]
    assert [x["frame"] for x in parsed(results.read_text().removeprefix(kept))] == [2]
