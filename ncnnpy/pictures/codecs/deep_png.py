"""Writing PNG with 16 bits in each of several channels, which Pillow would cut to 8."""

from __future__ import annotations

import io
import struct
import zlib
from typing import BinaryIO

import png

from ncnnpy.pictures.metadata import Tags, encoded
from ncnnpy.pictures.picture import Picture

_INCH_IN_METRES = 0.0254


def write_png(picture: Picture, tags: Tags, file: BinaryIO) -> None:
    writer = png.Writer(
        *picture.size, greyscale=picture.colour.shape[2] == 1, alpha=picture.alpha is not None, bitdepth=16
    )
    plain = io.BytesIO()
    writer.write_packed(plain, (row.astype(">u2").tobytes() for row in picture.to_array()))
    header, *rest = png.Reader(bytes=plain.getvalue()).chunks()
    chunks = [header]
    if picture.fitting_icc:
        chunks.append((b"iCCP", b"ICC\0\0" + zlib.compress(picture.fitting_icc)))
    if dpi := picture.metadata.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(dots / _INCH_IN_METRES) for dots in dpi), 1)))
    if tags:
        chunks.append((b"eXIf", encoded(tags).removeprefix(b"Exif\0\0")))
    png.write_chunks(file, [*chunks, *rest])
