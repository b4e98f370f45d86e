import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write
from ncnnpy.pictures.picture import Picture
from ncnnpy.tasks.result import Result

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


class Unmarked(Result):
    def _paint(self, canvas):
        pass


RESULT = Unmarked("detect", {"out": np.arange(3.0)}, Picture.of(RGB))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_any_blob_name_survives():
    outputs = {name: np.full((2, 3), i, np.float32) for i, name in enumerate(["file", "fire9/concat", "猫", "0"])}
    Result("raw", outputs, None).save("new/out.npz")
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
        RESULT.save("plain/out.npz")


@pytest.mark.parametrize(("wanted", "name"), [("png", "PNG"), (".TIF", "TIFF"), ("webp", "WEBP"), ("bmp", "BMP")])
def test_a_buffer_takes_the_format_that_is_named(wanted, name):
    RESULT.save(buffer := io.BytesIO(), format=wanted)
    with Image.open(buffer) as image:
        assert image.format == name
        np.testing.assert_array_equal(image, RGB)


def test_an_open_file_takes_the_format_of_its_name():
    with Path("a.npz").open("wb") as file:
        RESULT.save(file)
    with np.load("a.npz") as stored:
        np.testing.assert_equal(dict(stored), RESULT.outputs)


@pytest.mark.parametrize(
    ("target", "wanted", "words"),
    [(io.BytesIO(), None, "give format="), (io.BytesIO(), "gif", "no format 'gif'"), (io.StringIO(), "png", "binary")],
)
def test_a_buffer_that_cannot_be_written_stays_empty(target, wanted, words):
    with pytest.raises(InputError, match=words):
        RESULT.save(target, format=wanted)
    assert not target.getvalue()
