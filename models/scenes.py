"""Made-up pictures of circles, squares and triangles, and a measure of how well a detector finds them."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

SHAPES = ("circle", "square", "triangle")
Corners = tuple[float, float, float, float]
Found = list[tuple[int, Corners]]


def scene(random: np.random.Generator, width: int, height: int) -> tuple[Image.Image, Found]:
    """Up to five shapes on a cloudy ground, with the class and the box of each."""
    ground = random.integers(40, 216, 3)
    clouds = (ground + random.integers(-35, 36, (4, 4, 3))).astype(np.uint8)
    image = Image.fromarray(clouds).resize((width, height), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(image)
    found: Found = []
    for _ in range(5):
        side = int(random.uniform(0.13, 0.36) * max(width, height))
        x, y = int(random.integers(width - side)), int(random.integers(height - side))
        box, kind, colour = (x, y, x + side, y + side), int(random.integers(3)), random.integers(0, 256, 3)
        if np.abs(colour - ground).max() < 80 or any(overlap(box, other) > 0.02 for _, other in found):
            continue
        right, bottom, fill = x + side - 1, y + side - 1, tuple(colour.tolist())
        if SHAPES[kind] == "triangle":
            pen.polygon([(x, bottom), (right, bottom), ((x + right) / 2, y)], fill)
        else:
            (pen.ellipse if SHAPES[kind] == "circle" else pen.rectangle)((x, y, right, bottom), fill)
        found.append((kind, box))
    return image, found


def overlap(a: Corners, b: Corners) -> float:
    """Intersection over union."""
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def hits(truth: Found, answer: Found) -> int:
    """How many true shapes have a box of their class that overlaps them by half or more."""
    return sum(any(k == kind and overlap(box, guess) >= 0.5 for k, guess in answer) for kind, box in truth)
