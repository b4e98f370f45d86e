from pathlib import Path

import numpy as np
import pytest

from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write
from ncnnpy.tasks.saving import save_outputs


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
