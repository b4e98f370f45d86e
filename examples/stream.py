"""Upscale a stream of frames. `net.map` copies one frame in and another out while the device computes a third."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import ncnnpy

UPSCALER = Path(__file__).parent.parent / "models" / "upscaler"


def camera() -> Iterator[NDArray[np.floating]]:
    """Stands in for a camera or a video decoder: a window that pans across a photo, as (c, h, w)."""
    photo = np.asarray(Image.open(UPSCALER / "input.png").convert("RGB"), np.float32).transpose(2, 0, 1) / 255
    for left in range(0, 24, 4):
        yield photo[:, :24, left : left + 32]


with ncnnpy.load(UPSCALER / "upscaler.param") as net:
    (source,), (result,) = net.inputs, net.outputs
    for number, outputs in enumerate(net.map({source: frame} for frame in camera())):
        _, height, width = outputs[result].shape
        print(f"Frame {number}: {width}x{height}, brightness {outputs[result].mean():.3f}")
