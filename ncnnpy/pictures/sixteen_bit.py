"""PNG and TIFF files with 16 bits in each of several channels, which Pillow would cut to 8."""

from __future__ import annotations

import io
import warnings
import zlib
from typing import IO, BinaryIO

import numpy as np
from PIL import ExifTags, ImageFile

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture


def read_deep(image: ImageFile.ImageFile, name: object) -> Array | None:
    """The (h, w, channels) uint16 pixels of the file that Pillow has opened as `image`, if it is of that kind."""
    if image.mode not in ("RGB", "RGBA", "LA") or image.fp is None:
        return None
    if image.format == "PNG":
        return _read_png(image.fp)
    if image.format == "TIFF" and 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8)):
        return _read_tiff(image.fp, name)
    return None


def _read_png(file: IO[bytes]) -> Array | None:
    file.seek(24)  # The depth, in the header that every PNG starts with.
    if file.read(1) != bytes([16]):
        return None
    import png

    file.seek(0)
    try:
        width, height, rows, _ = png.Reader(file=file).asDirect()
        return np.array([np.asarray(row, np.uint16) for row in rows]).reshape(height, width, -1)
    except (png.Error, zlib.error) as error:
        raise ValueError(error) from error


def _read_tiff(stream: IO[bytes], name: object) -> Array | None:
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="picture.tif") as file:
        page = file.pages.first
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            warnings.warn(f"{name} is read with 8 bits: for all 16, pip install imagecodecs", stacklevel=2)
            return None
        try:
            return np.moveaxis(page.asarray(), page.axes.index("S"), -1).astype(np.uint16)
        except (zlib.error, RuntimeError) as error:  # The errors of imagecodecs are RuntimeErrors.
            raise ValueError(error) from error


def write_png(picture: Picture, file: BinaryIO) -> None:
    import png

    writer = png.Writer(
        *picture.size, greyscale=picture.colour.shape[2] == 1, alpha=picture.alpha is not None, bitdepth=16
    )
    plain = io.BytesIO()
    writer.write_packed(plain, (row.astype(">u2").tobytes() for row in picture.to_array()))
    header, *rest = png.Reader(bytes=plain.getvalue()).chunks()
    profile = [(b"iCCP", b"ICC\0\0" + zlib.compress(picture.fitting_icc))] if picture.fitting_icc else []
    png.write_chunks(file, [header, *profile, *rest])


def write_tiff(picture: Picture, file: BinaryIO) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        picture.to_array(),
        photometric="minisblack" if picture.colour.shape[2] == 1 else "rgb",
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        iccprofile=picture.fitting_icc,
        metadata=None,
    )


WRITERS = {"PNG": write_png, "TIFF": write_tiff}
