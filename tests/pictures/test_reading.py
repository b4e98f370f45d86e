import io
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from ncnnpy.errors import InputError
from ncnnpy.pictures.reading import read_picture
from tests.pictures.made_up import SMOOTH, camera_exif, encoded, heic_of, png_of, read, samples, tiff_of

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "TIFF", "BMP"])
@pytest.mark.parametrize("holder", [bytes, bytearray, memoryview, io.BytesIO])
def test_bytes_and_buffers_are_read_as_pillow_reads_them(form, holder):
    data = encoded(Image.fromarray(RGB), form)
    np.testing.assert_array_equal(read_picture(holder(data)).colour, Image.open(io.BytesIO(data)))


def test_a_buffer_that_was_just_written_is_read_from_its_start_and_left_open():
    tifffile.imwrite(file := io.BytesIO(), RGB * np.uint16(255))
    np.testing.assert_array_equal(read_picture(file).colour, RGB * np.uint16(255))
    assert not file.closed


def test_a_pipe_is_read():
    out, into = os.pipe()
    with os.fdopen(into, "wb") as file:
        file.write(encoded(Image.fromarray(RGB), "PNG"))
    with os.fdopen(out, "rb") as file:
        np.testing.assert_array_equal(read_picture(file).colour, RGB)


def test_a_file_in_text_mode_is_refused():
    with pytest.raises(InputError, match="binary mode"):
        read_picture(io.StringIO("a.png"))


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_dropped_frames_are_named(form):
    first, *rest = (Image.new("RGB", (8, 8), (level,) * 3) for level in (40, 120, 200))
    with pytest.warns(UserWarning, match="the input has 3 (frames|pages): only the first is used"):
        got = read(encoded(first, form, save_all=True, append_images=rest))
    np.testing.assert_allclose(got[:, :, :3].astype(int), 40, atol=2)


@pytest.mark.filterwarnings("error")
def test_the_preview_in_a_phones_jpeg_is_no_frame():
    photo = Image.fromarray(SMOOTH)
    assert read(encoded(photo, "MPO", save_all=True, append_images=[photo.reduce(4)])).shape == SMOOTH.shape


WHOLE = {
    **{
        form: lambda form=form: encoded(Image.fromarray(SMOOTH), form, exif=camera_exif(6).tobytes())
        for form in ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "QOI", "TIFF", "WEBP")
    },
    "deep PNG": lambda: png_of(samples(3, 16), 16),
    "deep TIFF": lambda: tiff_of(samples(3, 16), "rgb", compression="zlib"),
    "LZW": lambda: tiff_of(samples(3, 16), "rgb", lzw=True),
    "HEIC": lambda: heic_of(SMOOTH),
}


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.filterwarnings("ignore")
def test_a_file_that_is_cut_short_is_refused_by_name(kind):
    data = WHOLE[kind]()
    for length in (20, len(data) // 2, len(data) * 3 // 4):
        with pytest.raises(InputError, match=r"^a\.x is (damaged or truncated|not an image)"):
            read_picture(data[:length], "a.x")


def test_any_failure_of_a_decoder_names_the_file(tmp_path):
    data = WHOLE["AVIF"]()
    (tmp_path / "a.avif").write_bytes(data[: len(data) * 3 // 4].ljust(len(data), b"\0"))
    with pytest.raises(InputError, match=r"a\.avif is damaged"):
        read_picture(tmp_path / "a.avif")
