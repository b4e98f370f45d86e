import os
from pathlib import Path

import pytest

from ncnnpy.errors import InputError
from ncnnpy.settings.card import card_path, settings_beside, write_card
from ncnnpy.settings.labels import Labels, read_labels
from ncnnpy.settings.settings import Fit, Pixel, Settings, Size, TaskName

CARD = """\
version = 1
task = "classify"
size = "64x48"
fit = "crop"
pixel = "BGR"
mean = [104, 117.5, 123]
norm = "1/255"
labels = "names.txt"

[about]
author = "Zoë"
"""


def read(folder, text, encoding="utf-8"):
    (folder / "model.card.toml").write_bytes(text.encode(encoding))
    return settings_beside(folder / "model.param")


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_setting_is_read(tmp_path, encoding, line_end):
    (tmp_path / "names.txt").write_text("a\nb\n")
    assert read(tmp_path, CARD.replace("\n", line_end), encoding) == Settings(
        size=Size(width=64, height=48),
        fit=Fit.CROP,
        pixel=Pixel.BGR,
        mean=(104, 117.5, 123),
        norm=(1 / 255,),
        task=TaskName.CLASSIFY,
        labels=Labels(("a", "b"), str(tmp_path / "names.txt"), tmp_path / "names.txt"),
    )


def test_numbers_and_lists_need_no_quotes(tmp_path):
    settings = read(tmp_path, 'version = 1\nsize = 32\nnorm = 0.5\nlabels = ["a, b", 7]')
    assert (settings.size, settings.norm, settings.labels.names) == (Size(32, 32), (0.5,), ("a, b", "7"))


def test_a_model_needs_no_card(tmp_path):
    assert settings_beside(tmp_path / "model.param") == Settings()


def test_only_the_last_suffix_is_replaced():
    assert card_path(Path("export/model.ncnn.param")) == Path("export/model.ncnn.card.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "version = 1"),
        ("version = true", "version = 1"),
        ("version = 2\nnew = 1", "upgrade"),
        ("version = 1\nsize: 3", "line 2"),
        ("version = 1\nmaen = 3", "did you mean mean"),
        ("version = 1\nxyz = 3", "knows version, size"),
        ("version = 1\n[about]\nmean = 3", "move it above"),
        ("version = 1\nmean = [1, 2]", "mean in .* 2 numbers"),
        ("version = 1\nmean = true", "not a number"),
        ("version = 1\nsize = [3, 8, 8]", "size in .* not a size"),
        ("version = 1\nlabels = 3", "list of labels"),
        ('version = 1\nlabels = "lost.txt"', r"lost\.txt"),
    ],
)
def test_a_bad_card_is_named_with_its_fault(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(tmp_path, text)
    assert "model.card.toml" in str(refusal.value)


def test_labels_are_listed_if_their_file_has_a_name_that_toml_cannot_hold(tmp_path):
    (file := tmp_path / os.fsdecode(b"l\xe9.txt")).write_text("cat\ndog\n")
    write_card(Settings(labels=read_labels(file)), card_path(tmp_path / "model.param"))
    assert settings_beside(tmp_path / "model.param").labels.names == ("cat", "dog")
