import ncnn
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.reading import read_picture
from ncnnpy.pictures.resizing import resized_as_opencv
from ncnnpy.settings.settings import Fit, Pixel, Settings, Size

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GRAY = RGB[:, :, :1]
PHOTO = Image.fromarray(RGB)


def fitted(picture, size, fit):
    framing = Framing.of(picture, size, fit)
    return framing.pixels(), framing


@pytest.fixture
def fed(tmp_path):
    """The array that a model is fed for an image, after it has been through a file."""

    def fed(image, name="a.png", settings=None, **save_options):
        image.save(tmp_path / name, **save_options)
        picture, given = read_picture(tmp_path / name), settings or Settings()
        pixels, _ = fitted(picture, given.size or picture.size, given.fit or Fit.STRETCH)
        return with_channels(pixels, (given.pixel or Pixel.RGB).channels) / (257 if picture.is_deep else 1)

    return fed


@pytest.mark.parametrize(
    ("image", "name", "expected"),
    [
        (PHOTO, "照片 é.PNG", RGB),
        (PHOTO.convert("RGBA"), "a.png", RGB),
        (PHOTO.convert("CMYK"), "a.tiff", RGB),
        (PHOTO.quantize(256), "a.gif", RGB),
        (Image.fromarray(GRAY[:, :, 0]), "a.png", GRAY.repeat(3, 2)),
        (Image.fromarray(GRAY[:, :, 0] > 127), "a.png", (GRAY > 127).repeat(3, 2) * 255),
    ],
)
def test_every_mode_is_read_as_rgb(fed, image, name, expected):
    np.testing.assert_array_equal(fed(image, name), expected)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_16_bit_gray_is_scaled_and_keeps_its_depth(fed, name):
    deep = np.array([[0, 1, 300, 65535]], np.uint16)
    np.testing.assert_allclose(fed(Image.fromarray(deep), name), (deep / 257)[:, :, None].repeat(3, 2), rtol=1e-6)


def test_exif_rotation_is_applied(fed):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Shown after a quarter turn clockwise.
    np.testing.assert_array_equal(fed(PHOTO, exif=exif), np.rot90(RGB, -1))


def test_gray_is_luma(fed):
    luma = RGB @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(fed(PHOTO, settings=Settings(pixel=Pixel.GRAY)), luma[:, :, None], atol=0.51)


def test_stretch_takes_the_width_first(fed):
    assert fed(PHOTO, settings=Settings(Size(5, 9))).shape == (9, 5, 3)


def test_crop_keeps_the_centre(fed):
    np.testing.assert_array_equal(fed(PHOTO, settings=Settings(Size(6, 6), Fit.CROP)), RGB[:, 1:7])


def test_letterbox_pads_with_gray(fed):
    expected = np.pad(RGB, [(2, 2), (0, 0), (0, 0)], constant_values=114)
    np.testing.assert_array_equal(fed(PHOTO, settings=Settings(Size(8, 10), Fit.LETTERBOX)), expected)


def test_a_letterbox_is_resized_to_the_bit_as_ncnn_resizes():
    pixels = np.random.default_rng(0).integers(0, 256, (61, 97, 3), np.uint8)
    expected = ncnn.Mat.from_pixels_resize(pixels, ncnn.Mat.PixelType.PIXEL_RGB, 97, 61, 40, 25)
    np.testing.assert_array_equal(resized_as_opencv(pixels, Size(40, 25)), np.array(expected).transpose(1, 2, 0))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_16_bit_colour_is_turned_as_8_bit_colour_is(tmp_path, orientation):
    for name, pixels in (("deep.tif", RGB * np.uint16(257)), ("plain.tif", RGB)):
        tifffile.imwrite(tmp_path / name, pixels, extratags=[(ExifTags.Base.Orientation, "H", 1, orientation)])
    deep, plain = (read_picture(tmp_path / name).colour for name in ("deep.tif", "plain.tif"))
    np.testing.assert_array_equal(deep, plain * np.uint16(257))


def test_letterbox_keeps_a_row_of_a_very_thin_picture(fed):
    thin = Image.new("I;16", (400, 1), 65535)
    array = fed(thin, settings=Settings(Size(3, 3), Fit.LETTERBOX, Pixel.GRAY))
    np.testing.assert_allclose(array[:, 0, 0], [114, 255, 114], rtol=1e-6)


@pytest.mark.parametrize(("alpha", "transparent"), [(255, False), (254, True)])
def test_only_real_transparency_is_reported(tmp_path, alpha, transparent):
    Image.new("RGBA", (2, 2), (1, 2, 3, alpha)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").is_transparent is transparent


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lost.png", "cannot read"),
        ("folder", "cannot read"),
        ("page.png", "not an image"),
        ("cut.png", "truncated"),
        ("float.tiff", "8 or 16 bits"),
        ("huge.png", "too large"),
    ],
)
def test_a_bad_picture_is_named_with_its_fault(tmp_path, monkeypatch, name, words):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    (tmp_path / "folder").mkdir()
    (tmp_path / "page.png").write_text("<!DOCTYPE html>")
    PHOTO.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:100])
    Image.new("F", (2, 2)).save(tmp_path / "float.tiff")
    Image.new("L", (20, 20)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match=words) as refusal:
        read_picture(tmp_path / name)
    assert name in str(refusal.value)
