"""Where a job's frames come from: the interface of a video's `Reader`, and `Stills`, a folder of pictures."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import av

from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.video.display import Display
from ncnnpy.pictures.picture import Picture


class Between(NamedTuple):
    """What a model is to make a frame from."""

    first: Picture
    second: Picture
    time: float
    """From 0 at the first to 1 at the second."""


class Frame(NamedTuple):
    item: Item
    number: int
    time: int
    """In ticks of the source, as is the duration."""
    duration: int
    content: av.VideoFrame | Path
    display: Display = Display()
    sound: Sequence[av.Packet[Any]] = ()
    """The packets of other streams that come with it."""
    between: Between | None = None
    """For a frame that is interpolated. `content` is then the old frame before it."""


class Source(Protocol):
    items: Sequence[Item]
    tick: Fraction
    """In seconds."""
    rate: Fraction
    count: int | None
    """None if the container does not say."""
    first: Frame

    def frames(self) -> Generator[Frame, None, None]:
        """All of them, in the order shown. It can be called once."""


class Stills:
    """Pictures as frames at a steady rate."""

    def __init__(self, items: Sequence[Item], rate: Fraction) -> None:
        self.items = items
        self.tick, self.rate = 1 / rate, rate
        self.count: int | None = len(items)
        self.first = next(self.frames())

    def frames(self) -> Generator[Frame, None, None]:
        return (Frame(item, number, number, 1, Path(item.name)) for number, item in enumerate(self.items))
