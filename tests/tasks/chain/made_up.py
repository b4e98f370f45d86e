"""Models that find and read lines of coloured squares."""

import numpy as np
from PIL import Image

from tests.tasks.made_up import FP32, floats, write_model

COLOURS = {"r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255), " ": (60, 60, 60)}


def carded(folder, lines, weights, card):
    folder.mkdir()
    (folder / "model.card.toml").write_text(f'version = 1\npixel = "rgb"\n{card}')
    return write_model(folder, ["Input in 0 1 in", *lines], weights)


def write_finder(folder):
    """Whatever is not black is a line of text."""
    lines = ["Convolution out 1 1 in out 0=1 1=1 5=1 6=3 9=4"]
    return carded(folder / "finder", lines, FP32 + floats([90, 90, 90, -20]), 'task = "image"\nhead = "db"')


def write_reader(folder):
    """Reads r, g and b along the middle of a line."""
    lines = [
        "Crop m 1 1 in m 0=0 1=14 2=0 3=-233 4=4 5=-233",
        "Pooling p 1 1 m p 0=1 1=4 2=4",
        "Convolution c 1 1 p c 0=4 1=1 5=1 6=12",
    ]
    lines += ["Reshape r 1 1 c r 0=-1 1=4", "Permute out 1 1 r out 0=1"]
    weights = FP32 + floats([0, 0, 0, *(np.eye(3) * 1000).ravel(), 600, 0, 0, 0])
    return carded(folder / "reader", lines, weights, 'task = "text"\nlabels = ["r", "g", "b"]')


def write_namer(folder):
    card = 'task = "classify"\nsize = 8\nlabels = ["red", "green", "blue"]'
    return carded(folder / "namer", ["Pooling out 1 1 in out 0=1 4=1"], b"", card)


def page(*lines):
    pixels = np.zeros((256, 256, 3), np.uint8)
    for row, line in enumerate(lines):
        for i, letter in enumerate(line):
            pixels[60 + 50 * row :][:12, 50 + 24 * i :][:, :24] = COLOURS[letter]
    return Image.fromarray(pixels)
