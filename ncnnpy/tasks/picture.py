"""Reading a picture as a viewer shows it, and bringing it to a model's size and channels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ncnnpy.errors import InputError
from ncnnpy.feeds import Pixels
from ncnnpy.tasks.resolve import Recipe
from ncnnpy.tasks.settings import Fit, Pixel, Size

# The grey that YOLO models are trained with.
LETTERBOX_GRAY = 114


@dataclass(frozen=True)
class Picture:
    """An upright picture with values from 0 to 255."""

    image: Image.Image  # In mode RGB, or in mode F for gray of more than 8 bits.
    transparent: bool  # Whether the file had pixels that were not opaque.


def read_picture(path: Path) -> Picture:
    try:
        with Image.open(path) as stored:
            return _decoded(ImageOps.exif_transpose(stored) or stored)
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not an image in a format such as PNG, JPEG, WebP, BMP or TIFF") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is too large: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise all of these.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read the picture {path}: {error.strerror}") from error
        raise InputError(f"{path} is damaged or truncated: {error}") from error


def _decoded(image: Image.Image) -> Picture:
    # Pillow's own conversion would clip these modes at 255, not scale them.
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image, np.float32)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError("32-bit pixels have no fixed range: save the picture with 8 or 16 bits")
        return Picture(Image.fromarray(values / 257), transparent=False)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return Picture(image.convert("RGB"), transparent=bool(np.asarray(image.getchannel("A")).min() < 255))
    return Picture(image.convert("RGB"), transparent=False)


def prepare(picture: Picture, recipe: Recipe) -> Pixels:
    """The picture as a feed. Channel order, mean and norm are left to the device."""
    image = picture.image
    if recipe.pixel is Pixel.GRAY and image.mode == "RGB":
        image = image.convert("L")
    if recipe.size is not None:
        image = _fitted(image, recipe.size, recipe.fit)
    array = np.atleast_3d(np.asarray(image))
    if array.shape[2] != recipe.pixel.channels:
        array = array.repeat(recipe.pixel.channels, axis=2)
    return Pixels(array, recipe.mean, recipe.norm, reverse=recipe.pixel is Pixel.BGR)


def _fitted(image: Image.Image, size: Size, fit: Fit) -> Image.Image:
    bilinear = Image.Resampling.BILINEAR
    match fit:
        case Fit.STRETCH:
            return image.resize(size, bilinear)
        case Fit.CROP:
            return ImageOps.fit(image, size, bilinear)
        case Fit.LETTERBOX:
            scale = min(size.width / image.width, size.height / image.height)
            inner = Size(max(1, round(image.width * scale)), max(1, round(image.height * scale)))
            canvas = Image.new(image.mode, size, (LETTERBOX_GRAY,) * 3 if image.mode == "RGB" else LETTERBOX_GRAY)
            corner = (size.width - inner.width) // 2, (size.height - inner.height) // 2
            canvas.paste(image.resize(inner, bilinear), corner)
            return canvas
