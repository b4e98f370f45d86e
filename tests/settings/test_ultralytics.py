import pytest

from ncnnpy.settings.settings import Pixel, Size
from ncnnpy.settings.ultralytics import metadata_beside

NAMES = ("yes", "no", "on", "1e3", "null", "010", "1.10", "12:30", "2024-13-45", "~", "0x1F", "=")


def read(folder, text):
    (folder / "metadata.yaml").write_text(f"task: detect\nimgsz: [32, 64]\n{text}")
    return metadata_beside(folder / "model.param")


@pytest.mark.parametrize("entry", ["\n  {index}: {name}", "\n- {name}"], ids=["by index", "a list"])
def test_names_stay_text(tmp_path, entry):
    names = "".join(entry.format(index=index, name=name) for index, name in enumerate(NAMES))
    assert read(tmp_path, f"names:{names}").labels.names == NAMES


def test_numbers_and_nulls_keep_their_meaning_elsewhere(tmp_path):
    settings = read(tmp_path, "channels: 1\nnames: null\nkpt_shape:\n")
    assert (settings.size, settings.pixel, settings.labels, settings.keypoints) == (
        Size(64, 32),
        Pixel.GRAY,
        None,
        None,
    )
