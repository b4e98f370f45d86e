"""A source at a higher frame rate: when each new frame is shown, and between which two of the old ones it lies."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av

from ncnnpy.errors import InputError
from ncnnpy.jobs.video import conversion
from ncnnpy.jobs.video.source import Between, Frame, Source
from ncnnpy.jobs.video.timing import FINEST
from ncnnpy.pictures.picture import Picture
from ncnnpy.tasks.several.interpolation import MOST_PARTS

FINEST_TICK = Fraction(1, 1_000_000)
"""Containers count the ticks of a frame in 32 bits."""


class Retimed:
    """With `parts`, each gap is divided so, and uneven times stay uneven. Without, frames come at a steady `rate`.

    The new frames cover the same span as the old ones, so the sound keeps its own times.
    """

    def __init__(self, source: Source, rate: Fraction, parts: int | None) -> None:
        self.source, self.items, self.rate, self._parts = source, source.items, rate, parts
        self.first = source.first
        exact = source.tick / parts if parts else Fraction(1, math.lcm(source.tick.denominator, rate.numerator))
        self.tick = exact if exact >= FINEST_TICK else source.tick
        self.count = source.count and math.ceil(source.count * rate / source.rate)

    @staticmethod
    def of(source: Source, rate: Fraction | None, has_time_step: bool) -> Retimed:
        """At `rate`, or else at twice the source's."""
        if rate is None:
            return Retimed(source, 2 * source.rate, 2)
        if has_time_step:
            return Retimed(source, rate, None)
        halvings = [1 << n for n in range(1, MOST_PARTS.bit_length())]
        for parts in halvings:
            if math.isclose(rate, parts * source.rate, rel_tol=1e-4):
                return Retimed(source, parts * source.rate, parts)
        *lower, highest = (_shown(parts * source.rate) for parts in halvings)
        raise InputError(
            f"the model has no time step, so it can only halve the gaps: from {_shown(source.rate)} frames a second "
            f"it can make {', '.join(lower)} or {highest}, not {_shown(rate)}"
        )

    def frames(self) -> Generator[Frame, None, None]:
        number, tick = 0, self.source.tick
        sound: list[av.Packet[Any]] = []
        with contextlib.closing(self.source.frames()) as originals:
            for frame, end, pictures, is_last in _gaps(originals):
                start, gap = frame.time * tick, (end - frame.time) * tick
                sound += frame.sound
                for time, duration in self._times(start, gap, number, is_last):
                    # Matroska rounds times to a millisecond, so a frame that is that near is the old one.
                    is_old = pictures[0] is pictures[1] or (not self._parts and time - start < FINEST)
                    yield frame._replace(
                        number=number,
                        time=round(time / self.tick),
                        duration=round((time + duration) / self.tick) - round(time / self.tick),
                        sound=sound,
                        between=Between(*pictures, 0.0 if is_old else float((time - start) / gap)),
                    )
                    number, sound = number + 1, []

    def _times(self, start: Fraction, gap: Fraction, made: int, is_last: bool) -> Iterator[tuple[Fraction, Fraction]]:
        """The time and the duration of each new frame in a gap, in seconds, after `made` earlier ones."""
        if self._parts:
            parts = self._parts if gap >= self._parts * FINEST else 1
            yield from ((start + gap * part / parts, gap / parts) for part in range(parts))
            return
        origin, period = self.first.time * self.source.tick, 1 / self.rate
        stop = math.ceil((start + gap - FINEST / 2 - origin) / period)
        # The last gap has a frame in any case, to take the rest of the sound along.
        yield from ((origin + n * period, period) for n in range(made, max(stop, made + is_last)))


class _Gap(NamedTuple):
    frame: Frame
    end: int
    pictures: tuple[Picture, Picture]
    """At its start and at its end. They are one where the picture stands still."""
    is_last: bool = False


def _gaps(frames: Iterator[Frame]) -> Iterator[_Gap]:
    # Old frames go through RGB as the new ones do. They would otherwise differ from those by a level, and flicker.
    frame = next(frames)
    picture = conversion.shown(frame, as_planes=False)
    for following in frames:
        coming = conversion.shown(following, as_planes=False)
        yield _Gap(frame, following.time, (picture, coming if coming.size == picture.size else picture))
        frame, picture = following, coming
    yield _Gap(frame, frame.time + frame.duration, (picture, picture), is_last=True)


def _shown(rate: Fraction) -> str:
    return f"{float(rate):.5g}"
