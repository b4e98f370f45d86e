import numpy as np
import pytest
from PIL import Image

from ncnnpy.pictures.drawing import Canvas, colour_of
from ncnnpy.pictures.marks import Mark, marked
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.planes import planar
from ncnnpy.raster import Raster
from tests.tasks.made_up import noise

# JPEG's YCbCr.
MATRIX = ((1, 0, 1.402, -179.456), (1, -0.344136, -0.714136, 135.459), (1, 1.772, 0, -226.816))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_mark_lies_over_a_transparent_picture_as_pillow_puts_it(dtype):
    under, cover, unit = noise(12, 16, 4), noise(9, 9, 1)[:, :, 0], np.iinfo(dtype).max // 255
    under[:, :, 3] |= 64
    sheet = Image.new("RGBA", (16, 12))
    sheet.paste(Image.fromarray(np.dstack([np.full((9, 9, 3), (250, 10, 90), np.uint8), cover])), (10, -2))
    expected = np.asarray(Image.alpha_composite(Image.fromarray(under), sheet))
    made = marked(Picture.of(under.astype(dtype) * dtype(unit)), [Mark.at(10, -2, (250, 10, 90), cover)]).to_array()
    np.testing.assert_allclose(made / unit, expected, atol=2)
    np.testing.assert_array_equal(made[7:] / unit, under[7:])


def test_a_mark_on_subsampled_planes_has_its_colour_and_leaves_the_original():
    planes = (noise(12, 16, 1), noise(6, 8, 1), noise(6, 8, 1))
    made = marked(Picture(planar(Raster(planes, MATRIX))), [Mark(3, 2, 9, 6, (250, 10, 90))])
    expected = [noise(12, 16, 1), noise(6, 8, 1), noise(6, 8, 1)]
    np.testing.assert_array_equal(planes[0], expected[0])
    levels = Image.new("RGB", (1, 1), (250, 10, 90)).convert("YCbCr").getpixel((0, 0))
    expected[0][2:6, 3:9], expected[1][1:3, 2:5], expected[2][1:3, 2:5] = levels
    for plane, wanted in zip(made.raster.planes, expected, strict=True):
        np.testing.assert_allclose(plane.astype(int), wanted, atol=1)
    np.testing.assert_allclose(made.colour[3, 5], (250, 10, 90), atol=2)


def test_a_slanted_outline_follows_its_corners_even_beyond_the_picture():
    canvas = Canvas(Picture(np.zeros((60, 60, 3), np.uint8)))
    canvas.outline([(30, -10), (70, 30), (30, 70), (-10, 30)], 0)
    canvas.outline([(100, 100), (120, 130), (90, 140)], 1)
    made = canvas.finish().colour
    rows, columns = np.indices((60, 60)) + 0.5
    distance = np.abs(np.abs(rows - 30) + np.abs(columns - 30) - 40)
    assert not made[distance > 3].any()
    assert (made[distance < 0.5] > 0.8 * np.array(colour_of(0))).all()


@pytest.mark.parametrize("text", ["", "\u200b", "two words", "long" * 100])
def test_any_label_stays_in_the_picture(text):
    canvas = Canvas(Picture(np.zeros((40, 80, 1), np.uint8)))
    canvas.tag(text, (200, -50), 0)
    changed = canvas.finish().colour.any(2)
    assert changed[:14, -1].all()
    assert not changed[14:].any()
