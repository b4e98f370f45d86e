"""Files that were joined end to end, whose clock jumps at each joint. Each part is moved to follow the one before.

All the streams of a part move by the same time, so that the sound stays with the picture.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

import av
import av.format
from av.container import InputContainer

Packet: TypeAlias = "av.Packet[Any]"

LOOKAHEAD = 128
"""Packets. The streams of a file reach a joint within this many of each other."""
LONGEST_PAUSE = 10.0
"""Seconds. In a format whose clock may jump, a longer pause in all streams is a jump. FFmpeg's limit is the same."""


class Splicer:
    def __init__(self, container: InputContainer, video: int, period: float) -> None:
        self._video, self._period = video, period
        self._ticks = [float(stream.time_base or 1) for stream in container.streams]
        self._steady = {video, *(stream.index for stream in container.streams.audio)}
        self.may_jump = bool(container.format.flags & cast(int, av.format.Flags.ts_discont.value))
        """Whether it is a format for broadcasts, whose stamps are readings of a clock."""
        # A clock that is about to wrap round reads below zero, and an .mp4 would hide such frames.
        self._offset = max(-(container.start_time or 0) / av.time_base, 0) if self.may_jump else 0
        self._latest: dict[int, float] = {}
        self._ends: dict[int, float] = {}
        self._untimed = 0.0
        """The length of a last frame that has no time."""

    @property
    def end(self) -> float:
        """Of all the packets so far, in seconds."""
        return max(self._ends.values(), default=0) + self._offset

    @property
    def video_end(self) -> float:
        return self._ends.get(self._video, 0) + self._offset

    def spliced(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        later: deque[Packet] = deque()
        while (packet := later.popleft() if later else next(packets, None)) is not None:
            if not self._jumps(packet):
                yield self._placed(packet)
                continue
            window = [packet, *later, *itertools.islice(packets, max(LOOKAHEAD - len(later), 0))]
            later.clear()
            jumped: set[int] = set()
            for packet in window:
                if self._jumps(packet):
                    jumped.add(packet.stream_index)
                if packet.stream_index in self._steady - jumped:
                    yield self._placed(packet)
                else:
                    later.append(packet)
            # A jump in the sound alone is a flaw of the sound.
            if self._video in jumped:
                self._begin_part([packet for packet in later if packet.stream_index in jumped])
            for stream in jumped:
                self._latest.pop(stream, None)

    def _jumps(self, packet: Packet) -> bool:
        stamp, latest = self._stamp(packet), self._latest.get(packet.stream_index)
        if stamp is None or latest is None:
            return False
        # A stamp that is repeated, or early by one frame, is no joint.
        if stamp < latest - 1.5 * self._period:
            return self.may_jump or packet.is_keyframe
        return self.may_jump and stamp > latest + LONGEST_PAUSE and stamp + self._offset > self.end + LONGEST_PAUSE

    def _stamp(self, packet: Packet) -> float | None:
        """Broadcasts store when to decode a packet. Other formats may only store when to show it."""
        stamp = packet.dts if self.may_jump else packet.pts
        return None if stamp is None else stamp * self._ticks[packet.stream_index]

    def _placed(self, packet: Packet) -> Packet:
        stream = packet.stream_index
        tick = self._ticks[stream]
        # For a frame without a time, the demuxer looks at the next packet, which may be beyond a joint.
        if self.may_jump and packet.pts and packet.dts and not 0 <= (packet.pts - packet.dts) * tick < LONGEST_PAUSE:
            packet.pts = None
            self._untimed = self._period
        if stream in self._steady and (stamp := self._stamp(packet)) is not None:
            self._latest[stream] = max(stamp, self._latest.get(stream, stamp))
        if (start := self._start(packet)) is not None:
            end = start + ((packet.duration or 0) * tick or self._period)
            self._ends[stream] = max(end, self._ends.get(stream, end))
        if shift := round(self._offset / tick):
            packet.pts, packet.dts = (None if stamp is None else stamp + shift for stamp in (packet.pts, packet.dts))
        return packet

    def _start(self, packet: Packet) -> float | None:
        stamp = packet.dts if packet.pts is None else packet.pts
        return None if stamp is None else stamp * self._ticks[packet.stream_index]

    def _begin_part(self, packets: Sequence[Packet]) -> None:
        """The new part starts as early as it can without any stream running into its own past."""
        shift = -math.inf
        for stream in {packet.stream_index for packet in packets}:
            starts = (self._start(packet) for packet in packets if packet.stream_index == stream)
            # The first frame that is shown is among the first few that are stored.
            shift = max(shift, self._ends[stream] - min(itertools.islice((x for x in starts if x is not None), 4)))
        self._offset, self._untimed = self._offset + shift + self._untimed, 0
        self._latest.clear()
        self._ends.clear()
