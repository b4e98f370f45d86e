"""Pictures of text for a trial, in the font that comes with Pillow."""

from __future__ import annotations

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.tasks.trial import samples

INK, PAPER = (20, 20, 30), (245, 243, 238)


@cache
def line(text: str) -> Picture:
    font = ImageFont.load_default(34)
    sheet = Image.new("RGB", (round(font.getlength(text)) + 16, 48), PAPER)
    ImageDraw.Draw(sheet).text((8, 24), text, INK, font, anchor="lm")
    return Picture(np.asarray(sheet))


@cache
def page() -> tuple[Picture, Array]:
    """Two lines beside a photo, and the left, top, right and bottom of each."""
    sheet, font = Image.new("RGB", (320, 128), PAPER), ImageFont.load_default(22)
    sheet.paste(samples.espresso().to_image().resize((96, 96)), (216, 16))
    pen, lines = ImageDraw.Draw(sheet), {(16, 24): "Morning reports", (16, 76): "Gate 57 is open"}
    for corner, text in lines.items():
        pen.text(corner, text, INK, font)
    return Picture(np.asarray(sheet)), np.array([pen.textbbox(corner, text, font) for corner, text in lines.items()])
