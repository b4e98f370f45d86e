import pytest

from ncnnpy.errors import InputError
from ncnnpy.settings.labels import read_labels

TEXT = "cat\ncafé, bar\n猫\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.rstrip().encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", " \n\n").encode(),
    ],
)
def test_files_are_read_as_editors_save_them(tmp_path, content):
    (tmp_path / "labels.txt").write_bytes(content)
    assert read_labels(tmp_path / "labels.txt").names == ("cat", "café, bar", "猫")


@pytest.mark.parametrize(
    ("content", "words"),
    [(TEXT.encode("gbk"), "UTF-8"), ("cat\n".encode("utf-16-le"), "UTF-8"), (b" \n", "empty"), (None, "cannot read")],
)
def test_unreadable_files_are_named(tmp_path, content, words):
    if content is not None:
        (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(InputError, match=words) as refusal:
        read_labels(tmp_path / "labels.txt")
    assert "labels.txt" in str(refusal.value)
