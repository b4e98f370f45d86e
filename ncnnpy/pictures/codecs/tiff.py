"""Reading TIFF. tifffile gives the samples as they are stored, and Pillow those that tifffile has no decoder for."""

from __future__ import annotations

import importlib.util
import io
import math
import struct
import warnings
from typing import IO

import numpy as np
import tifffile
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, FILETYPE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffPage

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs.pillow import deep_samples, pixels_of
from ncnnpy.pictures.codecs.stored import Stored, check_size
from ncnnpy.pictures.codecs.tiff_samples import check_kind, is_subsampled, shown, spare_channels
from ncnnpy.pictures.metadata import Metadata, encoded, lasting_tags, resolution

_EXTRA = 'pip install "ncnnpy[tiff]"'
_JPEG = {COMPRESSION.JPEG, COMPRESSION.OJPEG}
_FAX = {2, 3, 4}  # Their names differ between versions of tifffile.
# What tifffile decodes without that extra, which is imagecodecs, and what Pillow decodes.
_BUILT_IN = {COMPRESSION[name] for name in ("NONE", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA")}
_LIBTIFF = _BUILT_IN | _JPEG | _FAX | {COMPRESSION.LZW, COMPRESSION.ZSTD}


def read_tiff(file: IO[bytes], name: str) -> Stored:
    with tifffile.TiffFile(file, name="picture.tif") as tiff:
        page, count = _main_page(tiff)
        check_kind(page)
        check_size(page.imagewidth, page.imagelength)
        _check_whole(page)
        if spare := spare_channels(page):
            warnings.warn(f"{name} has channels that are neither colour nor alpha: {spare} left out", stacklevel=1)
        pixels = shown(_samples(page), page) if _tifffile_decodes(page) else _from_pillow(page, file, name)
        orientation = int(page.tags.valueof(Base.Orientation, 1))
        return Stored(pixels, orientation, page.iccprofile, _metadata(page, file, name), f"{count} pages" * (count > 1))


def _main_page(tiff: tifffile.TiffFile) -> tuple[TiffPage, int]:
    """The first page that is not a preview or a mask, and how many such there are."""
    if not tiff.pages:
        raise EOFError("it has no page")
    first = tiff.pages.first
    # A camera's raw file has a preview first, and the picture below it.
    pages = [page.aspage() for page in (*tiff.pages, *(first.pages or ()))]
    whole = [page for page in pages if not page.subfiletype & (FILETYPE.REDUCEDIMAGE | FILETYPE.MASK)] or [first]
    return whole[0], sum(page.imagedepth for page in whole)


def _check_whole(page: TiffPage) -> None:
    """tifffile would fill in what is missing."""
    ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False)]
    if len(ends) < math.prod(page.chunked) or max(ends) > page.parent.filehandle.size:
        raise EOFError("some of its pixels are missing")


def _tifffile_decodes(page: TiffPage) -> bool:
    if page.compression in _JPEG or is_subsampled(page):
        return False
    if importlib.util.find_spec("imagecodecs"):
        return page.compression in TIFF.DECOMPRESSORS
    return page.compression in _BUILT_IN and page.bitspersample in (1, 8, 16)


def _pillow_decodes(page: TiffPage) -> bool:
    """Of the kinds that it opens, it scrambles most that are stored in planes."""
    in_planes = page.tags.valueof(Base.PlanarConfiguration) == PLANARCONFIG.SEPARATE
    is_plain_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
    is_plain_colour &= page.extrasamples in ((), (EXTRASAMPLE.UNASSALPHA,))
    is_one_plane = page.samplesperpixel == 1 and page.compression != COMPRESSION.NONE
    return page.compression in _LIBTIFF and (not in_planes or is_plain_colour or is_one_plane)


def _samples(page: TiffPage) -> Array:
    """(h, w, samples), whether they are stored together or in planes."""
    planes, _, height, width, together = page.shaped
    samples = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
    return np.moveaxis(samples, 0, -1).reshape(height, width, planes * together)


def _from_pillow(page: TiffPage, file: IO[bytes], name: str) -> Array:
    if not _pillow_decodes(page):
        raise _without_decoder(page)
    try:
        image = Image.open(copy := _first_and_upright(page, file), formats=["TIFF"])
    except UnidentifiedImageError as error:
        raise _without_decoder(page) from error
    if page.bitspersample <= 8:
        return pixels_of(image)
    if page.samplesperpixel == 1:
        return shown(np.atleast_3d(np.asarray(image)), page)
    if page.planarconfig == PLANARCONFIG.CONTIG:
        return shown(deep_samples(image, copy), page)
    warnings.warn(f"{name} is read with 8 bits: for all 16, {_EXTRA}", stacklevel=1)
    return pixels_of(image)


def _first_and_upright(page: TiffPage, file: IO[bytes]) -> io.BytesIO:
    """A copy of the file that starts with this page, and claims that it is upright: we turn it, and only once."""
    file.seek(0)
    copy, form = io.BytesIO(file.read()), page.parent.tiff
    copy.seek(form.offsetsize)  # The header ends with the place of the first page.
    copy.write(struct.pack(form.offsetformat, page.offset))
    # 1 means upright, and black at zero: `shown` inverts deep gray, which Pillow would not.
    is_deep_gray = page.bitspersample > 8 and page.photometric == PHOTOMETRIC.MINISWHITE
    for tag in map(page.tags.get, [Base.Orientation, *[Base.PhotometricInterpretation] * is_deep_gray]):
        if tag:
            copy.seek(tag.valueoffset)
            copy.write(struct.pack(form.byteorder + tag.dataformat, 1))
    return copy


def _without_decoder(page: TiffPage) -> InputError:
    compression = getattr(page.compression, "name", page.compression)
    kind = f"a TIFF with {page.samplesperpixel} x {page.bitspersample} bits and the compression {compression}"
    if importlib.util.find_spec("imagecodecs") or is_subsampled(page):
        return InputError(f"{kind} is not supported: save it as RGB or gray, with Deflate compression or none")
    return InputError(f"{kind} needs an extra: {_EXTRA}")


def _metadata(page: TiffPage, file: IO[bytes], name: str) -> Metadata:
    """A page's own directory is the first one of its EXIF."""
    exif = Image.Exif()
    exif.endian, exif.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
    try:
        exif.load_from_fp(file, page.offset)
        tags = lasting_tags(exif)
        if page.is_shaped or page.is_imagej or page.is_ome:  # Their description is the shape of the pixels.
            tags.pop(Base.ImageDescription, None)
        return Metadata(encoded(tags), resolution(exif))
    except Exception as error:  # noqa: BLE001 (a tag of the wrong type raises anything)
        warnings.warn(f"the EXIF data of {name} cannot be read, and is ignored: {error}", stacklevel=1)
        return Metadata()
