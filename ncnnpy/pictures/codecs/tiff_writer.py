"""Writing TIFF. Pillow's encoder has no 16-bit colour and tifffile has no EXIF, but Pillow can write the directory."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np
from PIL import TiffImagePlugin, TiffTags
from PIL.ExifTags import Base

from ncnnpy.pictures.metadata import Tags
from ncnnpy.pictures.picture import Picture

CLASSIC_BYTES = (1 << 32) - (1 << 25)
"""With more pixel data than this, 32-bit offsets may not reach, and the file is a BigTIFF."""

_CLASSIC_HEADER = b"II*\0\x08\0\0\0"
_BIG_HEADER = b"II+\0\x08\0\0\0\x10\0\0\0\0\0\0\0"
_UNCOMPRESSED, _GRAY, _RGB, _STRAIGHT_ALPHA = 1, 1, 2, 2


def write_tiff(picture: Picture, tags: Tags, file: BinaryIO) -> None:
    """The directory, and then the pixels as one strip."""
    pixels = np.atleast_3d(picture.to_array())
    height, width, channels = pixels.shape
    is_big = pixels.nbytes > CLASSIC_BYTES
    directory = TiffImagePlugin.ImageFileDirectory_v2(_BIG_HEADER if is_big else _CLASSIC_HEADER)
    directory.tagtype[Base.StripByteCounts] = TiffTags.LONG8 if is_big else TiffTags.LONG
    layout = {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (8 * pixels.itemsize,) * channels,
        Base.Compression: _UNCOMPRESSED,
        Base.PhotometricInterpretation: _GRAY if picture.colour.shape[2] == 1 else _RGB,
        Base.StripOffsets: 0,  # Pillow counts it from the end of the directory.
        Base.SamplesPerPixel: channels,
        Base.RowsPerStrip: height,
        Base.StripByteCounts: pixels.nbytes,
        Base.ExtraSamples: None if picture.alpha is None else _STRAIGHT_ALPHA,
        Base.InterColorProfile: picture.fitting_icc,
    }
    directory.update({tag: value for tag, value in (tags | layout).items() if value is not None})
    directory.save(file)
    for row in pixels:
        file.write(row.astype(row.dtype.newbyteorder("<"), copy=False).tobytes())
