"""The pixels and the metadata of an image that Pillow has opened."""

from __future__ import annotations

import warnings
from typing import IO

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs.stored import Stored
from ncnnpy.pictures.metadata import Metadata, encoded, lasting_tags, plausible, resolution

_WHITE_LEVELS = {"1": 1, "L;2": 3, "L;4": 15}


def file_pixels(image: ImageFile.ImageFile, file: IO[bytes]) -> Array:
    """Like `pixels_of`, but with all 16 bits of a PNG, for an image that was just opened from `file`."""
    image.decodermaxblock = 1 << 20  # The decoder waits for the GIL after each block.
    if image.format in ("JPEG", "MPO") and image.mode == "RGB":
        return decoded_in_place(image)
    layout = str(image.tile[0].args) if image.format == "PNG" else ""
    if layout == "LA;16B":
        return unpacked(image, "RGBA").view(">u2").astype(np.uint16)
    if layout in ("RGB;16B", "RGBA;16B"):
        return keyed(deep_samples(image, file), image.info.get("transparency"))
    if (white := _WHITE_LEVELS.get(layout)) and "transparency" in image.info:
        # Pillow scales the levels to 8 bits, but not always the one that is clear.
        image.info["transparency"] = (image.info["transparency"] & white) * (255 // white)
    return pixels_of(image)


def decoded_in_place(image: ImageFile.ImageFile) -> Array:
    """RGB as Pillow stores it, with a spare byte a pixel. `np.asarray` would copy it twice, holding the GIL."""
    pixels = np.zeros((image.height, image.width, 4), np.uint8)
    image.im = memory = Image.frombuffer("RGBX", image.size, pixels, "raw", "RGBX", 0, 1).im
    image.load()
    return pixels[:, :, :3] if image.im is memory else np.asarray(image)


def deep_samples(image: ImageFile.ImageFile, file: IO[bytes]) -> Array:
    """Of 16-bit colour, Pillow keeps each sample's high byte. Told the other byte order, it keeps the low one."""
    args = image.tile[0].args
    channels, order = str(args[0] if isinstance(args, tuple) else args).split(";16")
    channels = channels.upper()  # For "RGBa", Pillow would divide each byte by the alpha's.
    high = unpacked(image, f"{channels};16{order}")
    low = unpacked(Image.open(file), f"{channels};16{'L' if order == 'B' else 'B'}")
    return np.asarray(high.astype(np.uint16) << 8 | low)


def unpacked(image: ImageFile.ImageFile, layout: str) -> Array:
    """The pixels, with the decoded bytes taken to be in this one of Pillow's raw modes."""
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout) for tile in image.tile
    ]
    return np.asarray(image)


def unmapped(image: Image.Image) -> Image.Image:
    """Pillow scrambles a TIFF that lies on its side if it maps the file, which it does only if it knows the path."""
    if not (isinstance(image, ImageFile.ImageFile) and image.format == "TIFF" and image.tile and image.fp):
        return image
    again = Image.open(image.fp)
    again.seek(image.tell())
    return again


def pixels_of(image: Image.Image) -> Array:
    """Gray or RGB, with any alpha last."""
    image.load()  # This may change the mode.
    # Pillow's own conversion would clip these modes at 255, not scale them.
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError("32-bit pixels have no fixed range: save the picture with 8 or 16 bits")
        return keyed(values.astype(np.uint16), image.info.get("transparency"))
    if image.mode == "La":  # Pillow converts it to nothing else.
        image = image.convert("LA")
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def keyed(pixels: Array, key: int | tuple[int, ...] | None) -> Array:
    """With an alpha that is clear where the pixels have the colour `key`."""
    if key is None:
        return pixels
    is_solid = (np.atleast_3d(pixels) != key).any(axis=2)
    return np.dstack([pixels, is_solid * pixels.dtype.type(np.iinfo(pixels.dtype).max)])


def described(image: Image.Image, pixels: Array, name: str) -> Stored:
    """`pixels` with what the loaded `image` says about them."""
    icc, dpi = image.info.get("icc_profile"), plausible(*image.info.get("dpi", (0, 0)))
    try:
        exif = image.getexif()
        metadata = Metadata(image.info.get("exif") or encoded(lasting_tags(exif)), dpi or resolution(exif))
        return Stored(pixels, int(exif.get(Base.Orientation, 1)), icc, metadata)
    except Exception as error:  # noqa: BLE001 (a tag of the wrong type raises anything)
        warnings.warn(f"the EXIF data of {name} cannot be read, and is ignored: {error}", stacklevel=1)
        return Stored(pixels, 1, icc, Metadata(dpi=dpi))
