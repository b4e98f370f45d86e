"""Decoding on all the cores, without losing sight of damage.

With a thread for each frame, a decoder meets an error some packets late. If that is while it gives up its last frames,
the good ones among them go with the bad one, and some versions of PyAV say nothing. `rescued` gets them back.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import av

THREADS = 0
"""0 leaves it to FFmpeg, which takes one for each core, up to 16."""
MOST_PENDING = 40
"""The packets whose frames may still be in the decoder: one for each thread, and those that wait for their turn."""


class Decoder:
    def __init__(self, stream: av.VideoStream, frame_threads: bool = True) -> None:
        self._codec = stream.codec_context
        self._codec.thread_type = av.codec.context.ThreadType["AUTO" if frame_threads else "SLICE"]
        self._codec.thread_count = THREADS
        self.flaws = 0
        """How many packets were refused, and how many frames had holes that were painted over."""
        self._pending: dict[int, tuple[int, int]] = {}
        """By a packet's stamp: its number, and that of the key frame before it."""

    def frames(self, packets: Iterable[av.Packet[Any]]) -> Iterator[av.VideoFrame]:
        key = 0
        try:
            for number, packet in enumerate(packets):
                key = number if packet.is_keyframe else key
                if packet.pts is not None and not packet.is_discard:
                    self._pending[packet.pts] = number, key
                    if number - self._pending[oldest := next(iter(self._pending))][0] > MOST_PENDING:
                        del self._pending[oldest]
                yield from self._decoded(packet)
            yield from self._decoded(None)
        finally:
            # This waits for the threads without the GIL, which they need in order to log. Freeing them holds it.
            self._codec.flush_buffers()

    @property
    def has_lost_frames(self) -> bool:
        """Whether any of the last packets gave no frame."""
        return bool(self._pending)

    def rescued(self, stream: av.VideoStream, packets: Iterable[av.Packet[Any]]) -> Iterator[av.VideoFrame]:
        """Those frames, from the same file opened again, and decoded one at a time."""
        careful = Decoder(stream, frame_threads=False)
        start = min(key for _, key in self._pending.values())
        yield from (
            frame for frame in careful.frames(itertools.islice(packets, start, None)) if frame.pts in self._pending
        )
        self.flaws = max(self.flaws, careful.flaws)

    def _decoded(self, packet: av.Packet[Any] | None) -> list[av.VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            self.flaws += 1
            return []
        for frame in frames:
            self.flaws += frame.is_corrupt
            if frame.pts is not None:
                self._pending.pop(frame.pts, None)
        return frames
