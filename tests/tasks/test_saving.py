from pathlib import Path

import numpy as np
import pytest

from ncnnpy.errors import InputError
from ncnnpy.tasks.files import atomic_write
from ncnnpy.tasks.saving import Destination, save_outputs

A, B = Path("photos/a.png"), Path("b.v2.jpg")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def destinations(output, inputs):
    destination = Destination.of(output, None, inputs)
    return {path: destination.file_for(path, ".npz") for path in inputs}


def test_one_input_goes_to_the_named_file():
    assert destinations("out.NPZ", [A]) == {A: Path("out.NPZ")}


@pytest.mark.parametrize("folder", ["out", "out.v1/", "made.before"])
def test_a_folder_gets_a_file_for_each_input(folder):
    Path("made.before").mkdir()
    assert destinations(folder, [A, B]) == {A: Path(folder, "a.npz"), B: Path(folder, "b.v2.npz")}


@pytest.mark.parametrize(
    ("output", "inputs", "words"),
    [
        ("out.doc", [A], r"\.png, .*\.npz"),
        ("out.npz", [A, B], "name a folder"),
        ("out", [A, Path("A.jpg")], "both"),
        ("plain", [A], "not a folder"),
        ("photo.npz", [Path("sub/../photo.npz")], "is an input"),
        (".", [Path("photo.npz")], "is an input"),
    ],
)
def test_outputs_that_would_lose_data_are_refused(output, inputs, words):
    Path("sub").mkdir()
    Path("plain").touch()
    Path("photo.npz").touch()
    with pytest.raises(InputError, match=words):
        destinations(output, inputs)


def test_any_blob_name_survives():
    outputs = {name: np.full((2, 3), i, np.float32) for i, name in enumerate(["file", "fire9/concat", "猫", "0"])}
    save_outputs(outputs, Path("new/out.npz"))
    with np.load("new/out.npz") as stored:
        np.testing.assert_equal(dict(stored), outputs)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else():
    def write_half():
        with atomic_write(Path("out.npz")) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    Path("out.npz").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"out.npz": b"old"}


def test_an_unwritable_path_is_named():
    Path("plain").touch()
    with pytest.raises(InputError, match=r"cannot write .*out\.npz"):
        save_outputs({}, Path("plain/out.npz"))
