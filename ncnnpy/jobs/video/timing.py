"""A time for each decoded frame, later than the one before, whatever stamps the file has.

A decoder gives frames in the order shown, so their order is right even where their stamps are not.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av

WINDOW = 16
"""The most B-frames in a row, and so the furthest that a stamp strays when a file has them in the order stored."""
FINEST = Fraction(1, 1000)
"""The least time between two frames that every container can tell apart."""
WITHOUT_SHOWING_TIMES = ("avi", "asf")
"""These formats only say when a packet is decoded. A player shows a frame as it comes out of the decoder."""


class Clock:
    def __init__(self, form: str, stream_tick: Fraction, rate: Fraction) -> None:
        self.tick = Fraction(1, stream_tick.denominator * math.ceil(1 / FINEST / stream_tick.denominator))
        """The unit of the times. It divides the stream's own, with room for a frame between two others."""
        self._scale = int(stream_tick / self.tick)
        self._period = max(round(1 / rate / self.tick), 1)
        self._least = math.ceil(FINEST / self.tick)
        self._by_decoding = form in WITHOUT_SHOWING_TIMES

    def timed(self, frames: Iterable[av.VideoFrame], start: int) -> Iterator[tuple[av.VideoFrame, int, int]]:
        """Each frame with its time and its duration. `start` is the stream's own, for a format that needs it."""
        stamped = self._stamped(frames, start)
        waiting: deque[av.VideoFrame] = deque()
        stamps: list[int] = []
        last, step = None, self._least
        while True:
            for frame, stamp in itertools.islice(stamped, WINDOW + 1 - len(waiting)):
                waiting.append(frame)
                bisect.insort(stamps, stamp)
            if not waiting:
                return
            # A repeated stamp gives way as little as it can. But stamps that stand still for long say nothing.
            if len(stamps) > WINDOW:
                step = self._period if stamps[0] == stamps[-1] else self._least
            frame, time = waiting.popleft(), stamps.pop(0)
            last = last + step if last is not None and time <= last else time
            yield frame, last, self._duration(frame)

    def _stamped(self, frames: Iterable[av.VideoFrame], start: int) -> Iterator[tuple[av.VideoFrame, int]]:
        expected, delay = start * self._scale, None
        for frame in frames:
            own = frame.dts if self._by_decoding else frame.pts
            if delay is None and own is not None:
                delay = own * self._scale - expected if self._by_decoding else 0
            stamp = expected if own is None else own * self._scale - (delay or 0)
            expected = stamp + self._duration(frame)
            yield frame, stamp

    def _duration(self, frame: av.VideoFrame) -> int:
        return max(frame.duration or 0, 0) * self._scale or self._period
