"""The formats that pictures are written in, by extension."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Format:
    name: str
    alpha: bool = True
    icc: bool = True
    longest_side: int = 2**31 - 1
    options: Mapping[str, Any] = field(default_factory=dict)


_JPEG = Format("JPEG", alpha=False, longest_side=65500, options={"quality": 95})
_TIFF = Format("TIFF")

FORMATS = {
    # Higher levels take much longer, for files that are little smaller.
    ".png": Format("PNG", options={"compress_level": 3}),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": Format("WEBP", longest_side=16383, options={"lossless": True, "exact": True, "method": 1}),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".bmp": Format("BMP", alpha=False, icc=False),
}
