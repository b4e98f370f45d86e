import io
import subprocess
import sys

import numpy as np
import png
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs import tiff_writer
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.metadata import Metadata
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import read_picture
from ncnnpy.pictures.writing import check_fits, write_picture
from tests.pictures.made_up import SMOOTH, camera_exif, encoded, samples, tiff_of


def written(picture, suffix, quality=None):
    write_picture(picture, file := io.BytesIO(), FORMATS[suffix], f"a{suffix}", quality)
    file.seek(0)
    return file


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_tifffile_reads_what_was_written(monkeypatch, channels, bits, big):
    if big:
        monkeypatch.setattr(tiff_writer, "CLASSIC_BYTES", 0)
    plain = Picture.of(samples(channels, bits))
    picture = Picture(plain.colour, plain.alpha, metadata=Metadata(camera_exif().tobytes()))
    with tifffile.TiffFile(written(picture, ".tif")) as tiff:
        page = tiff.pages.first
        np.testing.assert_array_equal(np.atleast_3d(page.asarray()), samples(channels, bits))
        assert (tiff.is_bigtiff, page.extrasamples) == (big, (2,) * (channels in (2, 4)))
        assert page.tags["ExifTag"].value["ExposureTime"] == (1, 250)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pypng_reads_16_bits_that_were_written(channels):
    _, _, rows, _ = png.Reader(file=written(Picture.of(samples(channels, 16)), ".png")).read()
    np.testing.assert_array_equal(np.ravel(list(rows)), samples(channels, 16).ravel())


@pytest.mark.parametrize(("suffix", "gain"), [(".jpg", 1), (".webp", 1), (".png", 1), (".png", 257), (".tif", 257)])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
def test_exif_and_resolution_pass_from_any_format_to_any(form, suffix, gain):
    tags = {"tiffinfo": dict(camera_exif(6))} if form == "TIFF" else {"exif": camera_exif(6)}
    source = read_picture(encoded(Image.fromarray(SMOOTH), form, dpi=(300, 150), **tags))
    colour = source.colour.repeat(2, 1) * (np.uint16(gain) if gain > 1 else 1)
    with Image.open(written(Picture(colour, metadata=source.metadata), suffix)) as saved:
        exif = saved.getexif()
        assert saved.size == (64, 48)
        assert Base.Orientation not in exif
        assert (exif[Base.Make], exif[Base.Artist].encode("latin-1").decode()) == ("Maker", "José")
        assert exif.get_ifd(IFD.Exif) == camera_exif()[IFD.Exif] | {Base.ExifImageWidth: 64}
        assert exif.get_ifd(IFD.GPSInfo) == {1: "N"}
        dpi = (exif[Base.XResolution], exif[Base.YResolution]) if suffix == ".webp" else saved.info["dpi"]
        assert [float(dots) for dots in dpi] == pytest.approx([150, 300], abs=0.02)


def test_a_resolution_in_centimetres_is_converted():
    picture = read_picture(tiff_of(SMOOTH, "rgb", resolution=(100, 100), resolutionunit="CENTIMETER", software=False))
    assert Image.open(written(picture, ".bmp")).info["dpi"] == pytest.approx((254, 254), abs=0.02)


@pytest.mark.parametrize(
    "data", [tiff_of(SMOOTH, "rgb", software=False), encoded(Image.fromarray(SMOOTH), "JPEG")], ids=["tif", "jpg"]
)
def test_no_metadata_is_made_up(data):
    assert Image.open(written(read_picture(data), ".png")).info == {}


def test_exif_that_is_too_long_for_jpeg_loses_only_the_makers_notes():
    exif = camera_exif()
    exif[IFD.Exif][Base.MakerNote] = bytes(70000)
    with pytest.warns(UserWarning, match=r"a\.jpg loses the camera maker's notes"):
        file = written(Picture(SMOOTH, metadata=Metadata(exif.tobytes())), ".jpg")
    assert Image.open(file).getexif()[Base.Make] == "Maker"


@pytest.mark.parametrize(("exif", "suffix", "words"), [(b"rubbish", ".jpg", "damaged"), (b"II*", ".bmp", "BMP cannot")])
def test_lost_exif_is_named(exif, suffix, words):
    with pytest.warns(UserWarning, match=f"loses the EXIF data.*{words}"):
        assert Image.open(written(Picture(SMOOTH, metadata=Metadata(exif)), suffix)).size == (48, 32)


@pytest.mark.parametrize(("suffix", "form"), [(".jpg", "JPEG"), (".webp", "WEBP")])
def test_a_quality_is_pillows(suffix, form):
    expected = encoded(Image.fromarray(SMOOTH), form, quality=40)
    assert written(Picture(SMOOTH), suffix, 40).getvalue() == expected


@pytest.mark.parametrize(("suffix", "quality", "words"), [(".png", 40, "lossless"), (".jpg", 0, "1 to 100")])
def test_a_quality_that_cannot_be_had_is_refused(suffix, quality, words):
    with pytest.raises(InputError, match=words):
        written(Picture(SMOOTH), suffix, quality)


@pytest.mark.parametrize(("suffix", "size"), [(".webp", (1, 16384)), (".jpg", (65501, 1)), (".bmp", (40000, 40000))])
def test_a_picture_that_is_too_large_for_its_format_is_refused(suffix, size):
    with pytest.raises(InputError, match=f"cannot write a: {FORMATS[suffix].name} holds"):
        check_fits(Picture(np.broadcast_to(np.uint8(0), (*size, 3))), FORMATS[suffix], "a")


def test_plain_jpeg_and_png_import_no_other_codec(tmp_path):
    Image.fromarray(SMOOTH).save(tmp_path / "a.jpg", exif=camera_exif())
    script = """
import io, pathlib, sys
from ncnnpy.pictures import formats, reading, writing
picture = reading.read_picture(pathlib.Path(sys.argv[1]))
writing.write_picture(picture, file := io.BytesIO(), formats.FORMATS[".png"], "a")
reading.read_picture(file)
print({"png", "tifffile", "pillow_heif"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"], text=True).strip() == "set()"
