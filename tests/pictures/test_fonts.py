import pytest
from PIL import ImageFont

from ncnnpy.pictures import fonts


def test_cyrillic_letters_are_drawn_each_in_its_own_shape():
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("the system has no DejaVu Sans")
    font = fonts.font_for("жук", 20)
    assert len({bytes(font.getmask(letter)) for letter in "жук"}) == 3


def test_a_system_without_fonts_gets_pillows_own(monkeypatch):
    monkeypatch.setattr(fonts, "_USUAL", ("absent.ttf",))
    monkeypatch.setenv("PATH", "")
    assert fonts.font_for("жук", 20).getname() == ImageFont.load_default(20).getname()
