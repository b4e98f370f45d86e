"""Reading a picture from a file or from Pillow."""

from __future__ import annotations

import contextlib
import io
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.file_kinds import other_kind
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.sixteen_bit import read_deep

Encoded: TypeAlias = "Path | bytes | bytearray | memoryview | IO[bytes]"

# For each EXIF orientation: whether rows and columns swap, and then the direction of each.
_ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read_picture(source: Encoded, name: str | None = None) -> Picture:
    """The picture in a file, in bytes or in an open binary file, which is left open. `name` is for messages.

    An open file is read from its start if it can seek, as Pillow reads it.
    """
    path = name or _name_of(source)
    try:
        with Image.open(file := _seekable(source)) as stored:
            if (pixels := read_deep(stored, path)) is None:
                return from_image(stored)
            orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
            return Picture.of(_upright(pixels, orientation), stored.info.get("icc_profile"))
    except UnidentifiedImageError as error:
        if what := other_kind(file if isinstance(file, Path) else file.getvalue(), "picture"):
            raise InputError(f"{path} is not an image: it is {what}") from error
        raise InputError(f"{path} is not an image in a format such as PNG, JPEG, WebP, BMP or TIFF") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is too large: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise all of these.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read the picture {path}: {error.strerror}") from error
        raise InputError(f"{path} is damaged or truncated: {error}") from error


def _name_of(source: Encoded) -> str:
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | Path) else "the input"


def _seekable(source: Encoded) -> Path | io.BytesIO:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, Path):
        return source
    if getattr(source, "closed", False) or not isinstance(source.read(0), bytes):
        raise InputError("a picture's file must be open, and in binary mode: open(path, 'rb')")
    with contextlib.suppress(AttributeError, OSError):
        source.seek(0)
    return io.BytesIO(source.read())


def from_image(image: Image.Image) -> Picture:
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image) or image
    return Picture.of(_pixels(image), image.info.get("icc_profile"))


def _pixels(image: Image.Image) -> Array:
    # Pillow's own conversion would clip these modes at 255, not scale them.
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError("32-bit pixels have no fixed range: save the picture with 8 or 16 bits")
        return values.astype(np.uint16)
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _upright(pixels: Array, orientation: int) -> Array:
    swapped, down, across = _ORIENTATIONS.get(orientation, (0, 1, 1))
    return (pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across]
