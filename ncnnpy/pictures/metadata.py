"""What a file says about its picture, and passes on to a picture that is made from it: EXIF and the resolution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from ncnnpy.settings.settings import Size

# The rest of EXIF's first directory says how the pixels are stored, which holds only for the original.
_DESCRIPTIVE = frozenset(
    Base[name]
    for name in (
        *("DocumentName", "ImageDescription", "PageName", "Artist", "Copyright", "Rating", "RatingPercent"),
        *("Make", "Model", "Software", "HostComputer", "DateTime"),
        *("XPTitle", "XPComment", "XPAuthor", "XPKeywords", "XPSubject"),
    )
)
_INCH = 2
_UNITS_IN_AN_INCH = {_INCH: 1, 3: 2.54}

Tags = dict[int, Any]
"""An EXIF directory, with those below it as dicts."""


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    """As it is stored. Most of it is parsed only if a picture is written."""
    dpi: tuple[float, float] | None = None

    def tags_for(self, size: Size) -> Tags:
        """The EXIF of an upright picture of this size. It has no thumbnail, which would show the original."""
        exif = Image.Exif()
        exif.load(self.exif)
        tags = lasting_tags(exif)
        for tag, length in zip((Base.ExifImageWidth, Base.ExifImageHeight), size, strict=True):
            if tag in tags.get(IFD.Exif, ()):
                tags[IFD.Exif][tag] = length
        if self.dpi:
            tags |= {Base.XResolution: self.dpi[0], Base.YResolution: self.dpi[1], Base.ResolutionUnit: _INCH}
        return tags


def lasting_tags(exif: Image.Exif) -> Tags:
    """Those that still hold for a picture with other pixels."""
    tags = _verbatim({tag: exif[tag] for tag in _DESCRIPTIVE if tag in exif})
    tags |= {group: _verbatim(found) for group in (IFD.Exif, IFD.GPSInfo) if (found := exif.get_ifd(group))}
    if IFD.Interop in tags.get(IFD.Exif, ()):
        tags[IFD.Exif][IFD.Interop] = dict(exif.get_ifd(IFD.Interop))
    return tags


def encoded(tags: Tags) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes() if tags else b""


def resolution(exif: Image.Exif) -> tuple[float, float] | None:
    per_inch = _UNITS_IN_AN_INCH.get(exif.get(Base.ResolutionUnit, _INCH), 0)
    return plausible(*(float(exif.get(tag, 0)) * per_inch for tag in (Base.XResolution, Base.YResolution)))


def plausible(across: float, down: float) -> tuple[float, float] | None:
    """Files give 0, 1 or 0/0 for a resolution that is not known. JPEG holds none past 65535."""
    return (float(across), float(down)) if 1 < across < 65535 and 1 < down < 65535 else None


def _verbatim(tags: Mapping[int, Any]) -> Tags:
    """Pillow reads text as Latin-1, and would write a question mark for each byte that is not ASCII."""
    return {
        tag: value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value
        for tag, value in tags.items()
    }
