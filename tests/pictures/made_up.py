"""Picture files of every kind, made in memory."""

import io
import zlib

import numpy as np
import pillow_heif
import png
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from ncnnpy.pictures.reading import read_picture

# What a viewer does for each EXIF orientation.
TURNS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}
_ROWS, _COLUMNS = np.mgrid[:32, :48]
SMOOTH = np.dstack([_COLUMNS * 5, _ROWS * 7, 255 - _COLUMNS * 2 - _ROWS * 3]).astype(np.uint8)


def samples(channels, bits=8):
    return np.random.default_rng(0).integers(0, 1 << bits, (18, 22, channels), np.uint8 if bits <= 8 else np.uint16)


def read(data):
    return np.atleast_3d(read_picture(data).to_array())


def encoded(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Artist: "José".encode(), Base.Orientation: orientation})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.ExposureTime: IFDRational(1, 250),
        Base.ExifImageWidth: 48,
    }
    exif[IFD.GPSInfo] = {1: "N"}
    return exif


def heic_of(pixels, mode="RGB", **options):
    heif = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    heif.save(file := io.BytesIO(), quality=-1, chroma=444, **options)
    return file.getvalue()


def png_of(pixels, bits, chunks=(), **options):
    height, width, channels = pixels.shape
    writer = png.Writer(width, height, greyscale=channels < 3, alpha=channels in (2, 4), bitdepth=bits, **options)
    writer.write(plain := io.BytesIO(), pixels.reshape(height, -1).tolist())
    header, *rest = png.Reader(bytes=plain.getvalue()).chunks()
    png.write_chunks(file := io.BytesIO(), [header, *chunks, *rest])
    return file.getvalue()


def tiff_of(pixels, photometric, orientation=1, planes=False, lzw=False, **options):
    if pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    else:
        options["planarconfig"] = "separate" if planes else "contig"
        pixels = np.moveaxis(pixels, 2, 0) if planes else pixels
    if lzw:
        options |= {"compression": "zlib", "predictor": True}
    tags = [(Base.Orientation, "H", 1, orientation), *options.pop("extratags", ())]
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric=photometric, extratags=tags, **options)
    if lzw:
        strips = [_lzw(zlib.decompress(strip)) for strip in _strips(file.getvalue())]
        return retagged(file.getvalue(), strips, Compression=tifffile.COMPRESSION.LZW)
    return file.getvalue()


def retagged(data, strips=(), **tags):
    """A TIFF with other values for some tags, and perhaps other strips."""
    file = io.BytesIO(data + b"".join(strips))
    if strips:
        counts = [len(strip) for strip in strips]
        tags |= {"StripByteCounts": counts, "StripOffsets": np.cumsum([len(data), *counts[:-1]]).tolist()}
    with tifffile.TiffFile(file, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages.first.tags[name].overwrite(value)
    return file.getvalue()


def packed(pixels, bits):
    """Rows of samples with this many bits, highest first."""
    rows = (pixels.reshape(len(pixels), -1, 1) >> np.arange(bits)[::-1] & 1).reshape(len(pixels), -1)
    return np.packbits(rows, axis=1).tobytes()


def _strips(data):
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        return [data[at : at + count] for at, count in zip(page.dataoffsets, page.databytecounts, strict=True)]


def _lzw(data):
    """Only literal codes, with the table cleared before it needs a tenth bit."""
    clear, end = 256, 257
    codes = [code for at in range(0, len(data), 200) for code in (clear, *data[at : at + 200])]
    return packed(np.array([[*codes, end]]), 9)
