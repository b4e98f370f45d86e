"""Writing a picture with all that its format can hold, and a warning for the rest."""

from __future__ import annotations

import dataclasses
import warnings
from typing import BinaryIO

from PIL import Image
from PIL.ExifTags import IFD

from ncnnpy.errors import InputError
from ncnnpy.pictures.formats import Format
from ncnnpy.pictures.metadata import Tags, encoded
from ncnnpy.pictures.picture import Picture, eight_bits


def check_fits(picture: Picture, form: Format, name: str) -> None:
    """Refuse a picture that the format cannot hold, and warn of what it would lose. `name` is the file's."""
    if max(picture.size) > form.longest_side:
        raise InputError(
            f"cannot write {name}: {form.name} holds {form.longest_side} pixels a side, not {picture.size}"
        )
    if picture.colour.size > form.pixel_bytes:
        raise InputError(f"cannot write {name}: {form.name} holds 4 GB, which is too little for {picture.size}")
    if not form.alpha and picture.is_transparent:
        _lose(name, f"the transparency, which {form.name} cannot hold")
    if picture.is_deep and not form.deep:
        _lose(name, f"the 16-bit depth, which {form.name} cannot hold")
    if picture.icc and not picture.fitting_icc:
        _lose(name, "the ICC profile, which is for another colour space than the result's")
    elif picture.icc and not form.icc:
        _lose(name, f"the ICC profile, which {form.name} cannot hold")
    if picture.metadata.exif and not form.exif_bytes:
        _lose(name, f"the EXIF data, which {form.name} cannot hold")


def write_picture(picture: Picture, file: BinaryIO, form: Format, name: str, quality: int | None = None) -> None:
    """`name` is what messages call the file."""
    options = dict(form.options_for(quality))
    check_fits(picture, form, name)
    tags = _tags(picture, form, name)
    if not form.alpha:
        picture = dataclasses.replace(picture, alpha=None)
    if form.name == "TIFF":
        from ncnnpy.pictures.codecs.tiff_writer import write_tiff

        write_tiff(picture, tags, file)
    elif form.deep and picture.is_deep:
        from ncnnpy.pictures.codecs.deep_png import write_png

        write_png(picture, tags, file)
    else:
        if dpi := picture.metadata.dpi:
            options["dpi"] = dpi
        image = Image.fromarray(eight_bits(picture.to_array()))
        try:
            image.save(file, form.name, icc_profile=picture.fitting_icc, exif=encoded(tags), **options)
        except ValueError as error:  # As from WebP, whose lossy frames have a limit that depends on their contents.
            raise InputError(f"cannot write {name}: {error}") from error


def _tags(picture: Picture, form: Format, name: str) -> Tags:
    """The EXIF to write."""
    if not form.exif_bytes:
        return {}
    try:
        tags = picture.metadata.tags_for(picture.size)
        if len(encoded(tags)) > form.exif_bytes and tags.get(IFD.Exif, {}).pop(IFD.MakerNote, None):
            _lose(name, f"the camera maker's notes in the EXIF data, which are too long for {form.name}")
        if len(encoded(tags)) <= form.exif_bytes:
            return tags
        _lose(name, f"the EXIF data, which is too long for {form.name}")
    except Exception as error:  # noqa: BLE001 (a tag of the wrong type raises anything)
        _lose(name, f"the EXIF data, which is damaged: {error}")
    return dataclasses.replace(picture.metadata, exif=b"").tags_for(picture.size)


def _lose(name: str, what: str) -> None:
    # Python shows a warning once for each place, so a check before the work and the write after it make one.
    warnings.warn(f"{name} loses {what}", stacklevel=1)
