"""The pictures of a trial, and what is in them. Places are shares of the width and the height.

portrait.jpg is Grace Hopper, by James S. Davis for the US Navy (public domain). espresso.jpg is cut from a photo by
Rachel Michetti (CC0).
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import read_picture

PORTRAIT_CLASSES = (652, 457, 834, 906, 400, 667)
"""Of ImageNet: a military uniform, and the ties, suit, gown and cap that it is fairly taken for."""
# fmt: off
PORTRAIT_OUTLINE = (
    (0.02, 1.0), (0.06, 0.72), (0.10, 0.64), (0.33, 0.57), (0.39, 0.50), (0.32, 0.46), (0.29, 0.30), (0.30, 0.17),
    (0.36, 0.10), (0.47, 0.04), (0.55, 0.04), (0.67, 0.10), (0.72, 0.16), (0.73, 0.33), (0.70, 0.47), (0.65, 0.53),
    (0.73, 0.58), (0.96, 0.65), (1.0, 0.74), (1.0, 1.0),
)
# fmt: on
"""Of the person, with her cap. Behind her are a flag and a wall."""
ESPRESSO_CLASSES = (967, 968, 504)
"""An espresso, a cup and a mug."""
PERSON_BOX = (0.02, 0.04, 1.0, 1.0)
FACE_BOX = (0.33, 0.19, 0.70, 0.555)
FACE_POINTS = ((0.434, 0.317), (0.592, 0.312), (0.523, 0.397), (0.455, 0.46), (0.58, 0.457))
"""The eyes, the tip of the nose and the corners of the mouth. Of a pair, the picture's left comes first."""
PORTRAIT_PLACES = {
    "face": (0.515, 0.385),
    "right eye": (0.432, 0.317),
    "left eye": (0.597, 0.311),
    "right eye's corner": (0.398, 0.321),
    "left eye's corner": (0.632, 0.314),
    "nose": (0.52, 0.393),
    "mouth's right": (0.45, 0.467),
    "mouth's left": (0.592, 0.462),
    "chin": (0.525, 0.553),
    "right ear": (0.325, 0.365),
    "left ear": (0.71, 0.36),
    "right shoulder": (0.17, 0.69),
    "left shoulder": (0.87, 0.69),
}
"""Left and right are her own."""
FACE_FEATURES = ("right eye's corner", "left eye's corner", "nose", "mouth's right", "mouth's left", "chin")


@cache
def portrait() -> Picture:
    return read_picture(Path(__file__).with_name("photos") / "portrait.jpg")


@cache
def espresso() -> Picture:
    return read_picture(Path(__file__).with_name("photos") / "espresso.jpg")


def portrait_place(name: str) -> Array:
    """The x and y of one of `PORTRAIT_PLACES`, in pixels."""
    return np.multiply(PORTRAIT_PLACES[name], portrait().size)
