import io

import numpy as np
import pytest
from PIL import Image

from ncnnpy.pictures.reading import from_image
from tests.pictures.made_up import SMOOTH, TURNS, camera_exif, encoded, png_of, read, samples, tiff_of

PNGS = [(1, 1), (1, 2), (1, 4), *((channels, bits) for channels in (1, 2, 3, 4) for bits in (8, 16))]


def widened(stored, bits):
    return stored * ((65535 if bits == 16 else 255) // (2**bits - 1))


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(("channels", "bits"), PNGS)
def test_every_png_keeps_its_levels_whatever_its_significant_bits(channels, bits, interlace):
    stored, significant = samples(channels, bits), bytes([max(1, bits * 3 // 4)] * channels)
    for orientation, turn in TURNS.items():
        chunks = [(b"sBIT", significant), (b"eXIf", camera_exif(orientation).tobytes()[6:])]
        got = read(png_of(stored, bits, chunks, interlace=interlace))
        np.testing.assert_array_equal(got, turn(widened(stored, bits)))


@pytest.mark.parametrize(("channels", "bits"), [kind for kind in PNGS if kind[0] in (1, 3)])
def test_a_clear_colour_becomes_alpha(channels, bits):
    stored = samples(channels, bits)
    stored[0, 0] = 1
    alpha = (stored != 1).any(axis=2) * (2**bits - 1)
    got = read(png_of(stored, bits, transparent=(1,) * channels))
    np.testing.assert_array_equal(got, widened(np.dstack([stored, alpha]), bits))


@pytest.mark.parametrize(
    ("form", "mode"), [("JPEG", "L"), ("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "P"), ("WEBP", "RGB"), ("AVIF", "RGB")]
)
def test_every_orientation_is_turned_upright(form, mode):
    image = Image.fromarray(SMOOTH).convert(mode)
    plain = np.atleast_3d(Image.open(io.BytesIO(encoded(image, form))).convert("L" if mode == "L" else "RGB"))
    for orientation, turn in TURNS.items():
        np.testing.assert_array_equal(read(encoded(image, form, exif=camera_exif(orientation))), turn(plain))


@pytest.mark.parametrize(("channels", "bits"), [(1, 8), (1, 16), (3, 8), (4, 8)])
def test_a_tiff_that_the_caller_opened_is_turned_once(tmp_path, channels, bits):
    stored = samples(channels, bits)
    for orientation, turn in TURNS.items():
        (tmp_path / "a.tif").write_bytes(tiff_of(stored, "rgb" if channels > 1 else "minisblack", orientation))
        with Image.open(tmp_path / "a.tif") as image:
            np.testing.assert_array_equal(np.atleast_3d(from_image(image).to_array()), turn(stored))


def test_damaged_exif_does_not_cost_the_picture():
    with pytest.warns(UserWarning, match="EXIF data of the input cannot be read"):
        got = read(png_of(SMOOTH, 8, [(b"eXIf", b"not a directory")]))
    np.testing.assert_array_equal(got, SMOOTH)
