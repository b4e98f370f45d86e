import importlib.util
import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from ncnnpy.errors import InputError
from tests.pictures.made_up import SMOOTH, TURNS, encoded, packed, read, retagged, samples, tiff_of

LAYOUTS = {
    "plain": {},
    "planes": {"planes": True, "rowsperstrip": 5},
    "tiles": {"tile": (16, 16), "compression": "zlib", "predictor": True, "byteorder": ">"},
    "big": {"bigtiff": True},
    "lzw": {"lzw": True, "rowsperstrip": 5},
    "lzw, big-endian": {"lzw": True, "byteorder": ">"},
}
# From stored samples to what is shown, both between 0 and 1.
KINDS = {
    "gray": (1, "minisblack", None, lambda x: x),
    "white is zero": (1, "miniswhite", None, lambda x: 1 - x),
    "rgb": (3, "rgb", None, lambda x: x),
    "alpha": (4, "rgb", ["unassalpha"], lambda x: x),
    "cmyk": (4, "separated", None, lambda x: (1 - x[..., :3]) * (1 - x[..., 3:])),
}
without_extra = pytest.mark.skipif(importlib.util.find_spec("imagecodecs") is not None, reason="imagecodecs reads it")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("error")
def test_each_kind_in_each_layout_and_orientation(kind, bits, layout):
    channels, photometric, extra, meaning = KINDS[kind]
    stored, white = samples(channels, bits), 2**bits - 1
    for orientation, turn in TURNS.items():
        got = read(tiff_of(stored, photometric, orientation, extrasamples=extra, **LAYOUTS[layout]))
        np.testing.assert_allclose(got, turn(meaning(stored / white) * white), atol=0.51)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *((mode, compression) for mode in ("1", "LA", "P", "PA", "LAB") for compression in ("raw", "tiff_lzw")),
        *(("1", compression) for compression in ("group3", "group4", "packbits")),
        *((mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")),
    ],
)
def test_what_pillow_writes_is_read_as_pillow_reads_it_upright(mode, compression):
    image = (Image.fromarray(SMOOTH).quantize() if "P" in mode else Image.fromarray(SMOOTH)).convert(mode)
    shown = {"1": "L", "L": "L", "LA": "LA", "PA": "RGBA"}.get(mode, "RGB")
    expected = np.atleast_3d(Image.open(io.BytesIO(encoded(image, "TIFF", compression=compression))).convert(shown))
    for orientation, turn in TURNS.items():
        data = encoded(image, "TIFF", compression=compression, tiffinfo={Base.Orientation: orientation})
        np.testing.assert_array_equal(read(data), turn(expected))


@pytest.mark.parametrize("layout", ["plain", "planes", "lzw"])
def test_ycbcr_becomes_rgb(layout):
    stored = np.asarray(Image.fromarray(SMOOTH).convert("YCbCr"))
    for orientation, turn in TURNS.items():
        data = tiff_of(stored, "ycbcr", orientation, subsampling=(1, 1), **LAYOUTS[layout])
        np.testing.assert_allclose(read(data).astype(int), turn(SMOOTH), atol=3)


def test_ycbcr_has_the_black_and_white_that_it_declares():
    studio = [value for level in (16, 235, 128, 240, 128, 240) for value in (level, 1)]
    data = tiff_of(np.uint8([[[16, 128, 128], [235, 128, 128], [81, 90, 240]]]), "ycbcr", subsampling=(1, 1))
    got = read(retagged(data, ReferenceBlackWhite=studio))
    np.testing.assert_allclose(got.astype(int), [[[0, 0, 0], [255, 255, 255], [255, 0, 0]]], atol=1)


@pytest.mark.parametrize("bits", [2, 4, 12])
def test_the_highest_value_of_any_depth_is_white(bits):
    stored, white = samples(1, bits), 255 if bits < 8 else 65535
    data = retagged(tiff_of(stored, "minisblack"), [packed(stored, bits)], BitsPerSample=bits)
    np.testing.assert_allclose(read(data), stored / (2**bits - 1) * white, atol=0.5)


@pytest.mark.parametrize("factor", [257, 256, 1])
def test_a_palette_is_read_wherever_its_8_bits_are(factor):
    colours = np.random.default_rng(1).integers(0, 256, (256, 3), np.uint16)
    data = tiff_of(samples(1), "palette", colormap=colours.T * factor)
    np.testing.assert_array_equal(read(data), colours[samples(1)[:, :, 0]])


@pytest.mark.parametrize(("channels", "layout"), [(2, "plain"), (4, "planes"), (4, "lzw")])
@pytest.mark.parametrize("bits", [8, 16])
def test_colours_that_were_multiplied_by_the_alpha_are_divided(bits, channels, layout):
    straight = samples(channels, bits)
    straight[:, :, -1] |= 1 << bits - 1
    stored = straight.copy()
    stored[:, :, :-1] = np.rint(straight[:, :, :-1] / (2**bits - 1) * straight[:, :, -1:])
    data = tiff_of(stored, "rgb" if channels == 4 else "minisblack", extrasamples=["assocalpha"], **LAYOUTS[layout])
    np.testing.assert_allclose(read(data).astype(int), straight, atol=2)


@pytest.mark.parametrize(
    ("photometric", "extra", "kept", "layout"),
    [
        ("rgb", [0], [0, 1, 2], "plain"),
        ("rgb", [0], [0, 1, 2], "lzw"),
        ("rgb", [2, 0], [0, 1, 2, 3], "planes"),
        ("rgb", [0, 2], [0, 1, 2, 4], "plain"),
        ("minisblack", [0, 0], [0], "plain"),
    ],
)
@pytest.mark.parametrize("bits", [8, 16])
def test_a_spare_channel_is_not_taken_for_alpha(bits, photometric, extra, kept, layout):
    stored = samples((3 if photometric == "rgb" else 1) + len(extra), bits)
    with pytest.warns(UserWarning, match="neither colour nor alpha"):
        got = read(tiff_of(stored, photometric, extrasamples=extra, **LAYOUTS[layout]))
    np.testing.assert_array_equal(got, stored[:, :, kept])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (tiff_of(samples(3).astype("f4"), "rgb"), "32-bit floating-point"),
        (tiff_of(samples(1).astype("f2"), "minisblack"), "16-bit floating-point"),
        (tiff_of(samples(1).astype("i1"), "minisblack"), "8-bit signed"),
        (tiff_of(samples(3).astype("i2"), "rgb"), "16-bit signed"),
        (tiff_of(samples(1).astype("u4"), "minisblack"), "32-bit samples"),
        (tiff_of(samples(3, 16), "cielab"), "CIELAB"),
        (retagged(tiff_of(samples(3), "rgb"), PhotometricInterpretation=9), "ICCLAB"),
        (tiff_of(samples(1, 16), "cfa"), "raw data"),
        (tiff_of(samples(4), "separated", extratags=[(Base.InkSet, "H", 1, 2)]), "SEPARATED"),
        (retagged(tiff_of(samples(3), "ycbcr", subsampling=(1, 1)), YCbCrSubSampling=(2, 2)), "subsampled"),
        (tiff_of(samples(3), "rgb")[:-100], "truncated"),
        (retagged(tiff_of(samples(3), "rgb", compression="zlib", rowsperstrip=6), ImageLength=24), "missing"),
        pytest.param(tiff_of(samples(2, 16), "minisblack", lzw=True), r"LZW .*ncnnpy\[tiff\]", marks=without_extra),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:.*neither colour nor alpha")
def test_what_cannot_be_read_rightly_is_refused_by_name(data, words):
    with pytest.raises(InputError, match=words):
        read(data)


@without_extra
def test_deep_planes_in_lzw_say_that_they_lose_their_low_bits():
    with pytest.warns(UserWarning, match=r"8 bits.*ncnnpy\[tiff\]"):
        got = read(tiff_of(samples(3, 16), "rgb", planes=True, lzw=True))
    np.testing.assert_array_equal(got, samples(3, 16) >> 8)


@pytest.mark.parametrize("below", [False, True])
@pytest.mark.filterwarnings("error")
def test_a_preview_is_passed_over(below):
    with tifffile.TiffWriter(file := io.BytesIO()) as tiff:
        tiff.write(SMOOTH[::4, ::4], subfiletype=1, subifds=1 if below else None)
        tiff.write(SMOOTH)
    np.testing.assert_array_equal(read(file), SMOOTH)
