"""Writing a picture with all that its format can hold, and a warning for the rest."""

from __future__ import annotations

import dataclasses
import warnings
from typing import BinaryIO

from ncnnpy.errors import InputError
from ncnnpy.pictures import sixteen_bit
from ncnnpy.pictures.formats import Format
from ncnnpy.pictures.picture import Picture, eight_bits


def write_picture(picture: Picture, file: BinaryIO, form: Format, name: str) -> None:
    """`name` is what messages call the file."""
    if max(picture.size) > form.longest_side:
        raise InputError(
            f"cannot write {name}: {form.name} holds {form.longest_side} pixels a side, not {picture.size}"
        )
    picture = _within(picture, form, name)
    if picture.is_deep:
        sixteen_bit.WRITERS[form.name](picture, file)
    else:
        picture.to_image().save(file, form.name, icc_profile=picture.fitting_icc, **form.options)


def _within(picture: Picture, form: Format, name: str) -> Picture:
    def lose(what: str) -> None:
        warnings.warn(f"{name} loses {what}", stacklevel=4)

    if picture.alpha is not None and not form.alpha:
        if picture.is_transparent:
            lose(f"the transparency, which {form.name} cannot hold")
        picture = dataclasses.replace(picture, alpha=None)
    if picture.is_deep and form.name not in sixteen_bit.WRITERS:
        lose(f"the 16-bit depth, which {form.name} cannot hold")
        alpha = None if picture.alpha is None else eight_bits(picture.alpha)
        picture = Picture(eight_bits(picture.colour), alpha, picture.icc)
    if picture.icc and not picture.fitting_icc:
        lose("the ICC profile, which is for another colour space than the result's")
    elif picture.icc and not form.icc:
        lose(f"the ICC profile, which {form.name} cannot hold")
    return picture
