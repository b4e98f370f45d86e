"""From a frame to the picture that a player shows, and from a result to a frame.

YUV planes pass through as they are, both ways: a GPU converts their colours. Other frames go through RGB on the host.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np

from ncnnpy import ffmpeg
from ncnnpy.arrays import Array
from ncnnpy.jobs.video import colours
from ncnnpy.jobs.video.colours import Tags
from ncnnpy.jobs.video.display import Display
from ncnnpy.jobs.video.source import Frame
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.picture import Picture, Planar
from ncnnpy.pictures.reading import read_picture
from ncnnpy.raster import Raster
from ncnnpy.settings.settings import Size

_PLANAR = re.compile(r"yuvj?4(?:20|22|44|40)p(?:(\d+)le)?")


class Look(NamedTuple):
    """What all the frames of a new video share."""

    size: Size
    """As stored."""
    format: str
    tags: Tags
    display: Display


def shown(frame: Frame, as_planes: bool = True) -> Picture:
    if isinstance(frame.content, Path):
        return read_picture(frame.content)
    with ffmpeg.blaming(f"cannot convert the frames of {frame.item.name}"):
        content, display = frame.display.resampled(frame.content), frame.display
        bits, tags = _planar_bits(content.format.name), Tags.of(content)
        # Turned round, the chroma of an odd side would no longer start at its first pixel.
        is_even = not (content.width % 2 or content.height % 2)
        if not (as_planes and bits and is_even and tags.matrix in colours.WEIGHTS):
            return Picture.of(display.upright(_rgb(content)))
    planes = tuple(map(display.upright, _planes(content, bits)))
    raster = Raster(planes, colours.to_rgb(tags.matrix, tags.range == colours.FULL, bits))
    return Picture(Planar(raster, lambda: display.upright(_rgb(content))))


def as_frame(picture: Picture, original: Frame, look: Look) -> av.VideoFrame:
    """Planes in `picture` must be in the format of the original's, though they may be subsampled less."""
    if isinstance(picture.stored, Planar):
        assert isinstance(original.content, av.VideoFrame)
        planes = [look.display.stored(plane) for plane in picture.raster.planes]
        made, tags = _of_planes(planes, _planar_bits(original.content.format.name)), Tags.of(original.content)
        if (made.width, made.height) == look.size and made.format.name == look.format and tags.has_levels_of(look.tags):
            look.tags.put_on(made)
            return made
    else:
        pixels = np.ascontiguousarray(look.display.stored(with_channels(picture.colour, 3)))
        made = av.VideoFrame.from_numpy_buffer(pixels, "rgb48le" if picture.is_deep else "rgb24")
        tags = look.tags._replace(range=colours.FULL)
    tags.put_on(made)
    # PyAV knows all the names of BT.601 by this one.
    matrix = colours.BT601 if look.tags.matrix in (colours.UNSPECIFIED, 6) else look.tags.matrix
    made = made.reformat(
        *look.size,
        look.format,
        dst_colorspace=matrix,
        dst_color_range=look.tags.range,
        interpolation="BICUBIC",
        threads=1,
    )
    look.tags.put_on(made)
    return made


@cache
def _planar_bits(form: str) -> int:
    """The depth of a format that has a plane each for Y, Cb and Cr, and else 0."""
    match = _PLANAR.fullmatch(form)
    return int(match[1] or 8) if match else 0


def _planes(frame: av.VideoFrame, bits: int) -> list[Array]:
    """(h, w, 1) views of the frame's memory."""
    views = []
    for plane in frame.planes:
        rows = np.frombuffer(cast(bytes, plane), np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1, 1)
        views.append(rows[:: -1 if plane.line_size < 0 else 1, : plane.width])
    return views


def _of_planes(planes: list[Array], bits: int) -> av.VideoFrame:
    (height, width, _), (rows, columns, _) = planes[0].shape, planes[1].shape
    sampling = {(True, True): 420, (False, True): 422, (True, False): 440}.get((rows < height, columns < width), 444)
    frame = av.VideoFrame(width, height, f"yuv{sampling}p{'' if bits == 8 else f'{bits}le'}")
    for target, plane in zip(_planes(frame, bits), planes, strict=True):
        np.copyto(target, plane)
    return frame


def _rgb(frame: av.VideoFrame) -> Array:
    """(h, w, 3), or with alpha (h, w, 4). More than 8 bits become 16."""
    parts = frame.format.components
    has_alpha, is_deep = any(part.is_alpha for part in parts), parts[0].bits > 8
    form = ("rgba64le" if has_alpha else "rgb48le") if is_deep else ("rgba" if has_alpha else "rgb24")
    # The job has threads of its own, and the converter would start its threads anew for each frame.
    pixels = frame.reformat(format=form, threads=1).to_ndarray()
    # An opaque alpha of 10 or 12 bits is widened with zeros, and so falls just short of opaque.
    return pixels[:, :, :3] if has_alpha and is_deep and pixels[:, :, 3].min() >= 0xFF00 else pixels
