import pytest

from ncnnpy.errors import InputError
from ncnnpy.tasks.resolve import Recipe, resolve
from ncnnpy.tasks.settings import PARSERS, Fit, Pixel, Settings, Size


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
    ],
)
def test_bad_values_are_refused(name, text, words):
    with pytest.raises(InputError, match=words):
        PARSERS[name](text)


def test_the_stronger_source_wins_setting_by_setting():
    flags = Settings(size=Size(1, 2), mean=(0.0,))
    card = Settings(size=Size(3, 4), mean=(5.0,), pixel=Pixel.BGR)
    assert flags.over(card) == Settings(size=Size(1, 2), mean=(0.0,), pixel=Pixel.BGR)


def test_defaults_are_all_stated():
    recipe, assumed = resolve(Settings(), None)
    assert recipe == Recipe(None, Fit.STRETCH, Pixel.RGB, (0, 0, 0), (1 / 255,) * 3)
    assert assumed == ["the picture's own --size", "--pixel rgb", "--mean 0", "--norm 1/255"]


def test_the_graph_gives_size_and_channels():
    recipe, assumed = resolve(Settings(), (1, 32, 100))
    assert recipe == Recipe(Size(width=100, height=32), Fit.STRETCH, Pixel.GRAY, (0,), (1 / 255,))
    assert assumed[:3] == ["--size 100x32 (from the graph)", "--fit stretch", "--pixel gray"]


def test_given_settings_beat_the_graph_and_are_not_stated():
    settings = Settings(Size(8, 6), Fit.CROP, Pixel.BGR, (1, 2, 3), (2,))
    assert resolve(settings, (1, 32, 100)) == (Recipe(Size(8, 6), Fit.CROP, Pixel.BGR, (1, 2, 3), (2, 2, 2)), [])


def test_three_means_do_not_suit_gray():
    with pytest.raises(InputError, match="mean has 3 numbers"):
        resolve(Settings(pixel=Pixel.GRAY, mean=(1, 2, 3)), None)
