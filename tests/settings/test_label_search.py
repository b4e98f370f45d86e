import numpy as np
import pytest

from tests.tasks.made_up import constant_model, noise, predictor

NAMES = b"cat\ndog\nsea lion\n"


def best_label(folder, files, count=3, **settings):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    model = constant_model(folder, {"out": np.eye(count)[2]})
    return predictor(model, pixel="rgb", **settings)(noise(4, 4)).classes[0].label


def test_the_one_file_that_fits_is_taken_whatever_else_lies_there(tmp_path):
    (tmp_path / "folder.txt").mkdir()
    (tmp_path / "link.txt").symlink_to("nowhere")
    others = {"empty.txt": b"", "broken.txt": b"\xff\x00\xfe", "four.txt": NAMES + b"eel", "README.txt": b"a\nb\nc"}
    assert best_label(tmp_path, {"animals.names": NAMES, **others}) == "sea lion"


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": NAMES, "b.txt": NAMES.upper()},
        {"requirements.txt": b"numpy\npillow\nclick"},
        {"info.txt": b"Pets\nTrained on our own photos.\nJune"},
        {"train.txt": b"a.jpg\nb.jpg\nc.jpg"},
        {"0001.txt": b"0 0.5 0.5 0.1 0.1\n" * 3},
        {"options.txt": b"size=224\nmean=0\nnorm=1"},
    ],
)
def test_rivals_and_files_of_other_kinds_are_not_taken(tmp_path, files):
    assert best_label(tmp_path, files) == "class 2"


def test_a_flag_goes_before_a_file_and_a_file_before_a_built_in_list(tmp_path):
    assert best_label(tmp_path, {"labels.txt": NAMES}, labels=list("xyz")) == "z"
    assert best_label(tmp_path, {"de.txt": b"".join(b"Ding %d\n" % i for i in range(1000))}, 1000) == "Ding 2"
