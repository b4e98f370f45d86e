"""The pictures of a trial, and what is in them. Places are shares of the width and the height.

portrait.jpg is Grace Hopper, by James S. Davis for the US Navy (public domain). espresso.jpg is cut from a photo by
Rachel Michetti (CC0).
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import read_picture

PORTRAIT_CLASSES = (652, 457, 834, 906, 400, 667)
"""Of ImageNet: a military uniform, and the ties, suit, gown and cap that it is fairly taken for."""
ESPRESSO_CLASSES = (967, 968, 504)
"""An espresso, a cup and a mug."""


@cache
def portrait() -> Picture:
    return read_picture(Path(__file__).with_name("photos") / "portrait.jpg")


@cache
def espresso() -> Picture:
    return read_picture(Path(__file__).with_name("photos") / "espresso.jpg")
