import pytest

from ncnnpy.errors import InputError
from ncnnpy.settings.settings import PARSERS, Fit, Pixel, Settings, Size, parse_bytes


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("size", "640x480", Size(width=640, height=480)),
        ("size", " 640 X 480 ", Size(640, 480)),
        ("size", "640\N{MULTIPLICATION SIGN}480", Size(640, 480)),
        ("size", "640, 480", Size(640, 480)),
        ("size", "640", Size(640, 640)),
        ("mean", "104, 117,123", (104, 117, 123)),
        ("mean", "-1e2", (-100,)),
        ("norm", "1/255", (1 / 255,)),
        ("norm", "1/58.4, 1/57.1, .5", (1 / 58.4, 1 / 57.1, 0.5)),
        ("pixel", " BGR ", Pixel.BGR),
        ("fit", "Letterbox", Fit.LETTERBOX),
        ("scale", "1.5x", 1.5),
        ("range", "-1, 1", (-1, 1)),
        ("keypoints", "17", (17, 3)),
    ],
)
def test_values_are_read_as_people_type_them(name, text, value):
    assert PARSERS[name](text) == value


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("size", "", "not a size"),
        ("size", "3x224x224", "not a size"),
        ("size", "224.5", "not a size"),
        ("size", "0x10", "out of range"),
        ("size", "100000", "out of range"),
        ("mean", "127,5", "decimal point"),
        ("mean", "1 2 3", "commas"),
        ("mean", "nan", "not a number"),
        ("norm", "1/0", "not a number"),
        ("pixel", "rgba", "rgb, bgr, gray"),
        ("conf", "50", "between 0 and 1"),
        ("tile", "0", "whole number from 8"),
        ("range", "1,1", "black and white"),
    ],
)
def test_bad_values_are_refused(name, text, words):
    with pytest.raises(InputError, match=words):
        PARSERS[name](text)


def test_the_stronger_source_wins_setting_by_setting():
    flags = Settings(size=Size(1, 2), mean=(0.0,))
    card = Settings(size=Size(3, 4), mean=(5.0,), pixel=Pixel.BGR)
    assert flags.over(card) == Settings(size=Size(1, 2), mean=(0.0,), pixel=Pixel.BGR)


@pytest.mark.parametrize(("text", "count"), [("256M", 256 << 20), ("1.5 GiB", 3 << 29), ("64kb", 65536), ("100", 100)])
def test_amounts_of_memory(text, count):
    assert parse_bytes(text) == count
