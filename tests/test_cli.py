import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import ncnnpy
from ncnnpy.cli import main
from ncnnpy.commands.run import HEADINGS

DIGITS = Path(__file__).parent.parent / "models/digits"
DIGIT_MODEL, SEVEN = str(DIGITS / "digits.param"), str(DIGITS / "input.png")
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """A folder with a picture, and a model that gives back its input, to show what the model was fed."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("photo.png")
    Path("copy.param").write_text("7767517\n2 2\nInput in 0 1 data\nConvolution copy 1 1 data out 0=3 1=1 6=9\n")
    Path("copy.bin").write_bytes(bytes(4) + np.eye(3, dtype="<f4").tobytes())


def ncnnpy_command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(*arguments, status=0):
    return ncnnpy_command("run", "--device", "cpu", *arguments, status=status)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def stored(path="out.npz"):
    with np.load(path) as arrays:
        return arrays["out"].transpose(1, 2, 0)


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_version():
    assert python("-m", "ncnnpy", "--version").stdout == f"ncnnpy {ncnnpy.__version__}\n"


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_a_model_with_a_card_needs_no_flags(device):
    result = run(DIGIT_MODEL, SEVEN, "--device", device)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert len(rows) == 5
    assert rows[0][1:] == ["7", "seven"]
    assert float(rows[0][0]) > 0.9
    assert re.fullmatch(rf"{device}.*, fp\d\d.*: ready in .*s, ran in .*s\n", result.stderr)


def test_without_a_driver_the_cpu_runs_and_says_so():
    result = python("-m", "ncnnpy", "run", DIGIT_MODEL, SEVEN, VK_DRIVER_FILES="none.json")
    assert "seven" in result.stdout.splitlines()[0]
    assert result.stderr.startswith("running on the CPU: ")
    assert len(result.stderr.splitlines()) == 2


def test_flags_beat_the_card():
    Path("copy.card.toml").write_text("version = 1\nmean = 100\nnorm = 2")
    run("copy.param", "photo.png", "--mean", "0", "-o", "out.npz")
    np.testing.assert_array_equal(stored(), PIXELS * 2.0)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_mean_and_norm_follow_the_channel_order(device):
    flags = ["--pixel", "bgr", "--mean", "10,20,30", "--norm", "1,2,1/4", "--device", device, "--precision", "fp32"]
    run("copy.param", "photo.png", *flags, "-o", "out.npz")
    np.testing.assert_allclose(stored(), (PIXELS[:, :, ::-1] - [10, 20, 30]) * [1, 2, 0.25], atol=1e-5)


def test_each_assumed_value_is_stated_once():
    shutil.copy("photo.png", "other.png")
    result = run("copy.param", "photo.png", "other.png", "--mean", "0", "-o", "results", "--format", "npz")
    for phrase in ("own --size", "--pixel rgb", "--norm 1/255"):
        assert result.stderr.count(phrase) == 1
    assert "--mean" not in result.stderr
    assert "--task" not in result.stderr  # The graph shows it.
    for name in ("photo", "other"):
        np.testing.assert_allclose(stored(f"results/{name}.npz"), PIXELS / 255, rtol=1e-6)


def test_raw_outputs_are_shown_by_shape_and_range():
    result = run("copy.param", "photo.png", "--norm", "1", "--task", "raw")
    assert result.stdout == f"out  (3, 6, 8)  {PIXELS.min()} to {PIXELS.max()}\n"
    result = run("copy.param", "photo.png", "--size", "5x4", "--task", "raw", "--json")
    [answer] = json_lines(result)
    assert "guessed pixels" in answer.pop("doubts")[0]
    assert answer == {"input": "photo.png", "task": "raw", "outputs": {"out": [3, 4, 5]}}


def test_a_bad_input_does_not_stop_the_others():
    lost, seven = json_lines(run(DIGIT_MODEL, "lost.png", SEVEN, "--json", "-o", "results", status=1))
    assert lost.keys() == {"input", "error"}
    assert lost["input"] == "lost.png"
    assert (seven["input"], seven["task"]) == (SEVEN, "classify")
    assert seven["classes"][0] == {"index": 7, "label": "seven", "score": pytest.approx(1, abs=0.1)}
    assert sorted(path.name for path in Path("results").iterdir()) == [".ncnnpy-job", "input.npz"]


def test_labels_cannot_steer_the_terminal():
    Path("names.txt").write_text("\x1b[2Jname\n" * 10)
    assert run(DIGIT_MODEL, SEVEN, "--labels", "names.txt").stdout.count(r"\x1b[2Jname") == 5


def test_a_line_break_in_a_name_starts_no_line():
    shutil.copy(SEVEN, "two\nlines.png")
    result = run(DIGIT_MODEL, "two\nlines.png", "lost\rone.png", status=1)
    assert r"two\nlines.png:" in result.stdout.splitlines()
    assert r"lost\rone.png" in result.stderr


@pytest.mark.parametrize("label", ["[bold]x[/]", ":smile:", "赤\u3000猫", "a\u00a0b", "a\u200cb"])
def test_labels_are_printed_as_they_are_written(label):
    Path("names.txt").write_text(f"{label}\n" * 10, "utf-8")
    assert run(DIGIT_MODEL, SEVEN, "--labels", "names.txt").stdout.count(label) == 5


def test_transparency_is_mentioned():
    Image.new("RGBA", (2, 2)).save("clear.png")
    assert "clear.png has transparent pixels" in run(DIGIT_MODEL, "clear.png").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["lost.param", "photo.png"], 1, "lost.param"),
        (["copy.param", "copy.bin"], 1, "copy.bin is not an image"),
        (["copy.param", "photo.png", "--size", "big"], 2, "--size"),
        (["copy.param", "photo.png", "--task", "classify"], 1, "out (3, 6, 8)"),
        (["copy.param", "photo.png", "--pixel", "gray"], 1, "channel"),
        (["copy.param", "photo.png", "--pixel", "gray", "--mean", "1,2,3", "--task", "raw"], 1, "mean has 3 numbers"),
        (["copy.param", "photo.png", "--memory", "lots"], 2, "--memory"),
        (["copy.param", "photo.png", "--task", "detect"], 1, "--head"),
        (["copy.param", "lost.npy"], 1, "lost.npy"),
        (["copy.param", "photo.png", "--device", "abacus"], 1, "abacus"),
        (["copy.param", "photo.png", "--labels", "lost.txt"], 1, "lost.txt"),
        ([DIGIT_MODEL, SEVEN, "--labels", "copy.param"], 1, "4 labels"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(arguments, status, words):
    before = set(Path().iterdir())
    result = run(*arguments, "-o", "out.npz", status=status)
    assert words in result.stderr
    assert result.stdout == ""
    assert set(Path().iterdir()) == before


def test_a_picture_is_written_from_o_alone_and_never_over_an_input():
    assert json_lines(run(".", "photo.png", "-o", "results", "--json"))[0]["task"] == "image"
    with Image.open("results/photo.png") as result:
        np.testing.assert_array_equal(result, PIXELS)
    assert "it is an input" in run("copy.bin", "photo.png", "-o", ".", status=1).stderr


def test_save_card_keeps_the_flags_for_next_time():
    run("copy.param", "photo.png", "--norm", "2", "--task", "raw", "--save-card")
    assert "assuming --" not in run("copy.param", "photo.png", "-o", "out.npz").stderr
    np.testing.assert_array_equal(stored(), PIXELS * 2.0)


def test_arrays_are_fed_as_they_are_and_pickles_are_refused():
    np.save("x.npy", PIXELS.transpose(2, 0, 1))
    run("copy.param", "x.npy", "-o", "out.npz")
    np.testing.assert_array_equal(stored(), PIXELS)
    np.save("objects.npy", np.array([None]), allow_pickle=True)
    assert "not plain arrays" in run("copy.param", "objects.npy", status=1).stderr


def test_a_model_with_two_inputs_needs_their_names():
    Path("two.param").write_text("7767517\n3 3\nInput a 0 1 a\nInput b 0 1 b\nBinaryOp add 2 1 a b out\n")
    Path("two.bin").touch()
    assert "2 inputs (a, b)" in run("two.param", "photo.png", status=1).stderr
    planes = PIXELS.transpose(2, 0, 1)
    np.save("b.npy", planes)
    np.savez("both.npz", a=planes, b=planes)
    for inputs in (["a=photo.png", "b=b.npy", "--norm", "1"], ["both.npz"]):
        run("two.param", *inputs, "-o", "out.npz")
        np.testing.assert_array_equal(stored(), PIXELS * 2.0)


def test_devices_lists_vulkan_then_the_cpu():
    found = json_lines(ncnnpy_command("devices", "--json"))
    assert (found[0]["id"], found[-1]["id"]) == ("vulkan:0", "cpu")
    table = ncnnpy_command("devices").stdout.splitlines()
    assert [line.split()[0] for line in table] == ["DEVICE", *(device["id"] for device in found)]


def test_bench_times_a_bare_param_on_seeded_weights():
    Path("copy.bin").unlink()
    bench = ["bench", "copy.param", "--size", "8x4", "--runs", "3", "--device", "cpu", "--json"]
    assert "copy.bin" in ncnnpy_command(*bench, status=1).stderr
    [report] = json_lines(ncnnpy_command(*bench, "--seed", "0"))
    assert (report["device"], report["inputs"], report["runs"]) == ("cpu", {"data": [3, 4, 8]}, 3)
    assert 0 < report["median_ms"] <= report["p99_ms"]


def test_bench_takes_the_shape_from_the_model():
    result = ncnnpy_command("bench", DIGIT_MODEL, "--runs", "2", "--device", "cpu")
    assert re.search(r"input \(1, 28, 28\)\nruns +2\nmedian +[\d.]+ ms\n99th percentile +[\d.]+ ms", result.stdout)


@pytest.mark.parametrize("command", ["profile", "tune"])
@pytest.mark.parametrize("model", [".", "copy.bin"])
def test_the_instruments_find_a_model_as_run_does(command, model):
    """The CPU is refused only once the model has been loaded."""
    assert "`ncnnpy bench` times the CPU" in ncnnpy_command(command, model, "--device", "cpu", status=1).stderr


def test_one_finished_input_is_told_in_the_singular():
    run("copy.param", "photo.png", "-o", "out/")
    again = run("copy.param", "photo.png", "-o", "out/")
    assert "1 input was finished before; --overwrite makes it again" in again.stderr


def help_sections():
    text = ncnnpy_command("run", "--help").stdout
    return dict(re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", text))


def test_help_lists_each_option_once_under_a_heading():
    flags = {heading: re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text) for heading, text in help_sections().items()}
    declared = [x.opts[-1] for x in main.commands["run"].params if x.param_type_name == "option"]
    assert [flag for group in flags.values() for flag in group] == [*declared, "--help"]
    assert list(flags) == [*HEADINGS.values(), "Examples"]
    assert "--conf" in flags["Boxes and poses"]
    assert "--memory" in flags["Where it runs"]


def test_help_ends_with_five_examples_that_parse():
    lines = [shlex.split(line) for line in help_sections()["Examples"].splitlines() if "#" not in line]
    assert [words[:2] for words in lines] == [["ncnnpy", "run"]] * 5
    for words in lines:
        params = main.commands["run"].make_context("run", words[2:]).params
        assert len(params["inputs"]) + bool(params["prompt"]) == 1


@pytest.mark.parametrize(
    ("model", "flags", "on_terminal", "has_header"),
    [
        ("shapes", [], True, True),
        ("shapes", [], False, False),
        ("shapes", ["--json"], True, False),
        ("shapes", ["--conf", "1"], True, False),
        ("digits", [], True, False),
    ],
)
def test_only_boxes_on_a_terminal_have_a_header(model, flags, on_terminal, has_header, capsys, monkeypatch):
    folder = DIGITS.parent / model
    arguments = [str(folder), str(folder / "input.png"), "--device", "cpu", *flags]
    piped = run(*arguments).stdout.splitlines()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: on_terminal)
    main(["run", *arguments], standalone_mode=False)
    shown = capsys.readouterr().out.splitlines()
    header = ["score class label left top right bottom"] * has_header
    assert [line.split() for line in shown] == [line.split() for line in header + piped]
    assert not piped[0].startswith("score")


def written(result):
    assert "wrote" not in result.stdout
    return [line for line in result.stderr.splitlines() if line.startswith("wrote")]


@pytest.mark.parametrize("output", ["new/out.png", "out.npz", "out.jsonl"])
def test_a_success_names_its_file(output):
    assert written(run("copy.param", "photo.png", "-o", output)) == [f"wrote {output}"]
    assert Path(output).is_file()


def test_a_folder_is_named_with_the_count_of_new_files():
    shutil.copy("photo.png", "second.png")
    shutil.copy("photo.png", "third.png")
    Path("damaged.png").write_bytes(b"no picture")
    assert written(run("copy.param", "photo.png", "-o", "out/")) == ["wrote 1 file into out/"]
    assert written(run("copy.param", "*.png", "-o", "out/", status=1)) == ["wrote 2 files into out/"]
    assert written(run("copy.param", "photo.png", "-o", "out/")) == []


def test_no_file_is_named_if_none_is_written():
    Path("damaged.png").write_bytes(b"no picture")
    assert written(run("copy.param", "damaged.png", "-o", "out.png", status=1)) == []
    assert written(run("copy.param", "photo.png")) == []
    assert written(run("copy.param", "photo.png", "-o", "-")) == []
