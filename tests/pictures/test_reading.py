import io
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from ncnnpy.errors import InputError
from ncnnpy.pictures.reading import read_picture

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def encoded(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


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
