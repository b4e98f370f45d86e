"""The formats that pictures are written in, by extension, and what each can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ncnnpy.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    alpha: bool = True
    deep: bool = False
    """Whether it has 16 bits a channel."""
    icc: bool = True
    exif_bytes: float = math.inf
    longest_side: int = 2**31 - 1
    pixel_bytes: float = math.inf
    options: Mapping[str, Any] = field(default_factory=dict)
    """For Pillow's encoder."""
    lossy_options: Mapping[str, Any] | None = None
    """What takes their place when a quality is asked for."""

    def options_for(self, quality: int | None) -> Mapping[str, Any]:
        if quality is None:
            return self.options
        if self.lossy_options is None:
            raise InputError(f"a quality is for JPEG and WebP: {self.name} is always lossless")
        if quality not in QUALITIES:
            raise InputError(f"a quality is a whole number from {QUALITIES[0]} to {QUALITIES[-1]}, not {quality!r}")
        return {**self.lossy_options, "quality": int(quality)}


QUALITIES = range(1, 101)

_JPEG = Format("JPEG", alpha=False, exif_bytes=65533, longest_side=65500, options={"quality": 95}, lossy_options={})
_TIFF = Format("TIFF", deep=True)

FORMATS = {
    # Higher levels take much longer, for files that are little smaller.
    ".png": Format("PNG", deep=True, options={"compress_level": 3}),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": Format(
        "WEBP", longest_side=16383, options={"lossless": True, "exact": True, "method": 1}, lossy_options={}
    ),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    # Its size is a number of 32 bits, which counts the header and the padding of the rows too.
    ".bmp": Format("BMP", alpha=False, icc=False, exif_bytes=0, pixel_bytes=4.29e9),
}
