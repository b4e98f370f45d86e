import sys

import numpy as np
import pytest

from ncnnpy.errors import InputError
from ncnnpy.pictures.reading import read_picture
from tests.pictures.made_up import SMOOTH, TURNS, camera_exif, heic_of, read


@pytest.mark.parametrize("orientation", TURNS)
def test_a_photo_is_turned_once_and_keeps_its_exif(orientation):
    picture = read_picture(heic_of(SMOOTH[:31, :45], exif=camera_exif(orientation).tobytes()))
    np.testing.assert_allclose(picture.colour.astype(int), TURNS[orientation](SMOOTH[:31, :45]), atol=2)
    assert b"Maker" in picture.metadata.exif


@pytest.mark.parametrize(("mode", "channels"), [("RGB;16", [0, 1, 2]), ("RGBA;16", [0, 1, 2, 0]), ("I;16", [0])])
def test_10_bits_become_16(mode, channels):
    deep = SMOOTH[:31, :45, channels] * np.uint16(257)
    np.testing.assert_allclose(read(heic_of(deep, mode)).astype(int), deep, atol=3 * 64)


def test_the_extra_is_named_when_it_is_missing(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(heic_of(SMOOTH))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r'a\.jpg: HEIC .*pip install "ncnnpy\[heic\]"'):
        read_picture(tmp_path / "a.jpg")
