"""Reading a picture from a file, from bytes or from Pillow, with errors that name it."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias

from PIL import Image, UnidentifiedImageError

from ncnnpy.errors import InputError
from ncnnpy.file_kinds import START_BYTES, other_kind
from ncnnpy.pictures.codecs.pillow import described, file_pixels, pixels_of, unmapped
from ncnnpy.pictures.codecs.stored import Stored
from ncnnpy.pictures.picture import Picture

Encoded: TypeAlias = "Path | bytes | bytearray | memoryview | IO[bytes]"

_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
# AVIF is HEIF too, but Pillow reads that by itself.
_HEIF = re.compile(rb"....ftyp(?!.{0,32}avi[fs])(he[iv][cxms]|m[is]f1)", re.DOTALL)
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|....ftypavi[fs]", re.DOTALL)
# The further frames of others are layers, previews or gain maps.
_ANIMATED = ("AVIF", "FLI", "GIF", "PNG", "WEBP")


def read_picture(source: Encoded, name: str | None = None) -> Picture:
    """The picture in a file, in bytes or in an open binary file, which is left open. `name` is for messages.

    An open file is read from its start if it can seek, as Pillow reads it.
    """
    name = name or _name_of(source)
    with _failures_named(name), _opened(source) as file:
        stored = _decoded(file, name)
        if stored.is_first_of:
            warnings.warn(f"{name} has {stored.is_first_of}: only the first is used", stacklevel=1)
        return stored.upright()


def from_image(image: Image.Image) -> Picture:
    """Of an animation, the frame that it is at."""
    name = os.fsdecode(getattr(image, "filename", "")) or "the picture"
    with _failures_named(name, "closed, damaged or truncated"):
        image = unmapped(image)
        return described(image, pixels_of(image), name).upright()


def _decoded(file: IO[bytes], name: str) -> Stored:
    start = file.read(START_BYTES)
    file.seek(0)
    if _TIFF.match(start):
        from ncnnpy.pictures.codecs.tiff import read_tiff

        return read_tiff(file, name)
    if _HEIF.match(start):
        from ncnnpy.pictures.codecs.heif import read_heif

        return read_heif(file)
    try:
        image = Image.open(file)
    except UnidentifiedImageError as error:
        raise UnidentifiedImageError(_what_it_is(start)) from error
    stored = described(image, file_pixels(image, file), name)
    frames = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
    return dataclasses.replace(stored, is_first_of=f"{frames} frames") if frames > 1 else stored


def _what_it_is(start: bytes) -> str:
    """A file that Pillow cannot open."""
    if _PICTURE.match(start):
        return "damaged or truncated: its header cannot be read"
    kind = other_kind(start, "picture")
    return f"not an image: it is {kind}" if kind else "not an image in a format such as PNG, JPEG, WebP, BMP or TIFF"


def _name_of(source: Encoded) -> str:
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | Path) else "the input"


@contextlib.contextmanager
def _opened(source: Encoded) -> Iterator[IO[bytes]]:
    """A file of our own that can seek."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, Path):
        with source.open("rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    else:
        yield io.BytesIO(contents(source))


def contents(source: IO[bytes]) -> bytes:
    """All of an open file."""
    if getattr(source, "closed", False) or not isinstance(source.read(0), bytes):
        raise InputError("a picture's file must be open, and in binary mode: open(path, 'rb')")
    with contextlib.suppress(AttributeError, OSError):
        source.seek(0)
    return source.read()


@contextlib.contextmanager
def _failures_named(name: str, fault: str = "damaged or truncated") -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is {error}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is too large: {error}") from error
    except MemoryError as error:
        raise InputError(f"{name} is too large for this machine's memory, or is damaged") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except Exception as error:  # Each decoder has errors of its own, and raises built-in ones of any kind too.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read the picture {name}: {error.strerror}") from error
        raise InputError(f"{name} is {fault}: {str(error).strip() or type(error).__name__}") from error
