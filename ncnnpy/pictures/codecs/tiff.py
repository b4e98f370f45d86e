"""Reading TIFF. tifffile gives the samples as they are stored, and Pillow those that tifffile has no decoder for."""

from __future__ import annotations

import io
import warnings
from typing import IO

import numpy as np
import tifffile
from PIL import Image, ImageFile, UnidentifiedImageError
from PIL.ExifTags import Base
from tifffile import COMPRESSION, FILETYPE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffPage

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs.pillow import deep_samples, pixels_of
from ncnnpy.pictures.codecs.stored import Stored, check_size
from ncnnpy.pictures.codecs.tiff_samples import check_kind, shown, spare_channels
from ncnnpy.pictures.metadata import Metadata, encoded, lasting_tags, resolution

_EXTRA = 'pip install "ncnnpy[tiff]"'


def read_tiff(file: IO[bytes], name: str) -> Stored:
    with tifffile.TiffFile(file, name="picture.tif") as tiff:
        page, count = _main_page(tiff)
        check_kind(page)
        check_size(page.imagewidth, page.imagelength)
        # tifffile would fill in what is missing.
        if any(sum(part) > tiff.filehandle.size for part in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise EOFError("its pixels go past the end of the file")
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


def _tifffile_decodes(page: TiffPage) -> bool:
    """Without imagecodecs, it lacks LZW, JPEG and fax compression, and samples that are not whole bytes."""
    if page.photometric in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) or page.compression == COMPRESSION.OJPEG:
        return False
    is_unpacked = page.bitspersample in (1, 8, 16) or COMPRESSION.LZW in TIFF.DECOMPRESSORS
    return is_unpacked and page.compression in TIFF.DECOMPRESSORS


def _samples(page: TiffPage) -> Array:
    """(h, w, samples), whether they are stored together or in planes."""
    planes, _, height, width, together = page.shaped
    samples = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
    return np.moveaxis(samples, 0, -1).reshape(height, width, planes * together)


def _from_pillow(page: TiffPage, file: IO[bytes], name: str) -> Array:
    copy = _unturned(page, file)
    image = _opened(page, copy)
    if page.bitspersample <= 8:
        return pixels_of(image)
    if page.samplesperpixel == 1:
        return shown(np.atleast_3d(np.asarray(image)), page)
    if page.planarconfig == PLANARCONFIG.CONTIG:
        return shown(deep_samples(image, copy), page)
    warnings.warn(f"{name} is read with 8 bits: for all 16, {_EXTRA}", stacklevel=1)
    return pixels_of(image)


def _unturned(page: TiffPage, file: IO[bytes]) -> io.BytesIO:
    """A copy of the file that claims to be upright. Pillow and libtiff would each turn it, in some modes."""
    file.seek(0)
    copy = io.BytesIO(file.read())
    if Base.Orientation in page.tags and not page.is_subifd:
        with tifffile.TiffFile(copy, mode="r+") as tiff:
            tiff.pages[page.index].aspage().tags[Base.Orientation].overwrite(1)
    return copy


def _opened(page: TiffPage, file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        if page.is_subifd:
            raise UnidentifiedImageError
        image = Image.open(file, formats=["TIFF"])
        image.seek(page.index)
    except UnidentifiedImageError as error:
        compression = getattr(page.compression, "name", page.compression)
        kind = f"{page.samplesperpixel} x {page.bitspersample} bits and the compression {compression}"
        raise InputError(f"a TIFF with {kind} needs an extra: {_EXTRA}") from error
    return image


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
        warnings.warn(f"the EXIF data of {name} is damaged, and is ignored: {error}", stacklevel=1)
        return Metadata()
