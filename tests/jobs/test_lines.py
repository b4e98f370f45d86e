import contextlib
import os
import shutil
from pathlib import Path

import pytest

from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.resume.lines import Lines
from tests.jobs.running import UPSCALER, parsed, pictures, run

RESULTS = Path("r.jsonl")


@pytest.fixture(autouse=True)
def finished(in_empty_folder):
    pictures("in/a.png", "in/b.png", "in/c.png")
    run(UPSCALER, "in", "-o", RESULTS.name)


def go(*arguments, status=0, to=RESULTS.name):
    """The inputs that were worked on."""
    printed = parsed(run(UPSCALER, *arguments, "-o", to, "--json", status=status).stdout)
    return [Path(line["input"]).name for line in printed if not line.get("skipped")]


def widths(file=RESULTS):
    return [(line["input"], line.get("width")) for line in parsed(file.read_text())]


@pytest.mark.parametrize(
    "arguments",
    [["typo.png", "--norm", "1"], ["typo.png", "--overwrite"], ["in", "--blob", "typo"], ["in", "--task", "detect"]],
)
def test_a_run_that_makes_nothing_changes_nothing(arguments):
    before = RESULTS.read_bytes()
    go(*arguments, status=1)
    assert RESULTS.read_bytes() == before


@pytest.mark.parametrize(("flags", "width"), [(["--overwrite"], 16), (["--scale", "3"], 24)])
def test_only_the_lines_that_are_remade_are_replaced(flags, width):
    assert go("in/b.png", *flags) == ["b.png"]
    assert widths() == [("in/a.png", 16), ("in/b.png", width), ("in/c.png", 16)]


def test_a_failure_does_not_replace_a_result():
    Path("in/b.png").write_text("spoilt")
    for _ in range(2):
        go("in", "--scale", "3", status=1)
        assert widths() == [("in/a.png", 24), ("in/b.png", 16), ("in/c.png", 24), ("in/b.png", None)]
    pictures("in/b.png")
    assert go("in", "--scale", "3") == ["b.png"]
    assert widths() == [("in/a.png", 24), ("in/b.png", 24), ("in/c.png", 24)]


def test_other_people_s_lines_stay_byte_for_byte():
    theirs = b'# notes\r\n\n{ "input":"in/a.png", "error":"blurred", "by":"me" }\n[1]\ncaf\xe9\n{"no": "newline"}'
    ours = RESULTS.read_bytes()
    RESULTS.write_bytes(ours + theirs)
    go("in", "--overwrite")
    assert RESULTS.read_bytes() == ours + theirs + b"\n"


def test_keep_existing_adds_only_what_is_missing():
    pictures("in/d.png")
    assert go("in", "--scale", "3", "--keep-existing") == ["d.png"]
    assert [width for _, width in widths()] == [16, 16, 16, 24]


@pytest.mark.parametrize(
    "name", ["./in/a.png", "in/../in/a.png", "{cwd}/in/a.png", "linked/a.png", "soft.png", "hard.png"]
)
def test_an_input_is_known_by_any_name(name):
    Path("linked").symlink_to("in")
    Path("soft.png").symlink_to("in/a.png")
    Path("hard.png").hardlink_to("in/a.png")
    name = name.format(cwd=Path.cwd())
    assert go(name) == []
    go(name, "--scale", "3")
    assert widths() == [(name, 24), ("in/b.png", 16), ("in/c.png", 16)]


def test_two_names_of_a_file_in_one_folder_get_a_line_each():
    Path("in/d.png").symlink_to("a.png")
    assert go("in") == ["d.png"]
    assert go("in") == []
    go("in", "./in/b.png", "--overwrite")
    assert [Path(name).stem for name, _ in widths()] == ["a", "b", "c", "d"]


def test_one_name_in_two_folders_is_two_inputs(monkeypatch):
    pictures("elsewhere/in/a.png", size=(4, 4))
    monkeypatch.chdir("elsewhere")
    assert go("in", to="../r.jsonl") == ["a.png"]
    assert [width for _, width in widths(Path("../r.jsonl"))] == [16, 16, 16, 8]


def test_results_that_move_with_their_inputs_go_on(monkeypatch):
    Path("moved").mkdir()
    for name in ("in", RESULTS.name):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    assert go("in") == []


def test_the_mode_and_a_link_outlast_a_rewrite():
    RESULTS.chmod(0o600)
    Path("link.jsonl").symlink_to(RESULTS)
    go("in", "--scale", "3", to="link.jsonl")
    assert (Path("link.jsonl").is_symlink(), RESULTS.stat().st_mode & 0o777) == (True, 0o600)
    assert [width for _, width in widths()] == [24] * 3


def test_a_pipe_takes_lines():
    os.mkfifo("pipe.jsonl")
    with contextlib.closing(os.fdopen(os.open("pipe.jsonl", os.O_RDONLY | os.O_NONBLOCK))) as pipe:
        go("in", to="pipe.jsonl")
        assert len(parsed(pipe.read())) == 3


def test_a_second_job_is_refused():
    with Lines(RESULTS, "", [Item("x.png")]):
        assert "another job" in run(UPSCALER, "in", "-o", RESULTS.name, status=1).stderr
