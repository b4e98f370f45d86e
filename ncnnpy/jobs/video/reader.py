"""Reading a video file as a player does: past any damage, and as far as it goes. What was wrong is said at the end."""

from __future__ import annotations

import contextlib
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from ncnnpy import ffmpeg
from ncnnpy.errors import InputError
from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.video.decoder import Decoder
from ncnnpy.jobs.video.display import Display
from ncnnpy.jobs.video.source import Frame
from ncnnpy.jobs.video.splicing import Splicer
from ncnnpy.jobs.video.timing import WITHOUT_SHOWING_TIMES, Clock

SLACK = 0.25
"""Seconds by which a whole file may end before its stated length, as when its last frame has no duration."""
TS_PACKETS = (188, 192, 204)
"""The sizes, in bytes, of which a transport stream is a multiple."""


class Reader:
    """A `Source`. It holds the file open until `close`."""

    def __init__(self, item: Item, keeps_sound: bool) -> None:
        self.items: Sequence[Item] = [item]
        self._path, self._keeps_sound = Path(item.name), keeps_sound
        self.sound: list[av.Packet[Any]] = []
        """The packets of other streams that no frame has taken along yet."""
        self._is_torn = False
        self._complaint: str | None = None
        with contextlib.ExitStack() as stack:
            self._log = stack.enter_context(ffmpeg.complaints())
            self.container = stack.enter_context(self._opened())
            self.video = self._main_stream()
            self.rate = ffmpeg.fraction(self.video.guessed_rate, unknown=25)
            self._clock = Clock(self.container.format.name, ffmpeg.fraction(self.video.time_base), self.rate)
            self.tick, self.count = self._clock.tick, self.video.frames or None
            self._rest = stack.enter_context(contextlib.closing(self._frames()))
            self.first = next(self._rest)
            self.close = stack.pop_all().close

    def frames(self) -> Generator[Frame, None, None]:
        yield self.first
        yield from self._rest

    def _opened(self) -> InputContainer:
        with ffmpeg.blaming(f"cannot read the video {self._path}"):
            try:
                container: InputContainer = av.open(str(self._path.absolute()), "r", **ffmpeg.ANY_TAGS)
            except (av.error.InvalidDataError, av.error.EOFError) as error:
                raise InputError(f"{self._path} is damaged or cut short, or is no video") from error
        return container

    def _main_stream(self) -> av.VideoStream:
        videos = [x for x in self.container.streams.video if not x.disposition & Disposition.attached_pic]
        if not videos:
            raise InputError(f"{self._path} holds no video")
        if len(videos) > 1:
            warnings.warn(f"{self._path} has {len(videos)} video streams, and only the first is read", stacklevel=2)
        video = videos[0]
        if video.codec_context is None:
            raise InputError(f"{self._path} holds video in a coding that PyAV cannot decode")
        return video

    def _frames(self) -> Generator[Frame, None, None]:
        video, codec, display, number = self.video, self.video.codec_context, None, -1
        # A container's word on the pixels' shape counts over the codec's, which may change as the stream goes on.
        stated = video.sample_aspect_ratio if video.sample_aspect_ratio != codec.sample_aspect_ratio else None
        splicer, decoder = self._splicer(self.container), Decoder(video)
        shapes: deque[Fraction] = deque()

        def decoded() -> Generator[av.VideoFrame, None, None]:
            for frame in self._decoded(splicer, decoder):
                shapes.append(ffmpeg.fraction(stated or codec.sample_aspect_ratio))
                yield frame

        with contextlib.closing(decoded()) as frames:
            for number, (content, time, duration) in enumerate(self._clock.timed(frames, video.start_time or 0)):
                display = (display or Display.of(content))._replace(pixel_shape=shapes.popleft())
                sound, self.sound = self.sound, []
                yield Frame(self.items[0], number, time, duration, content, display, sound)
        if number < 0:
            raise InputError(f"{self._path} holds no frames that can be decoded: it is empty, damaged or cut short")
        if fault := self._fault(number + 1, splicer, decoder.flaws):
            warnings.warn(f"{self._path} {fault}", stacklevel=2)

    def _decoded(self, splicer: Splicer, decoder: Decoder) -> Iterator[av.VideoFrame]:
        yield from decoder.frames(self._video_packets(self.container, splicer, self._keeps_sound))
        if decoder.has_lost_frames and self._path.is_file():
            with self._opened() as again:
                packets = self._video_packets(again, self._splicer(again), keeps_sound=False)
                yield from decoder.rescued(cast(av.VideoStream, again.streams[self.video.index]), packets)

    def _splicer(self, container: InputContainer) -> Splicer:
        return Splicer(container, self.video.index, float(1 / self.rate))

    def _video_packets(
        self, container: InputContainer, splicer: Splicer, keeps_sound: bool
    ) -> Iterator[av.Packet[Any]]:
        index = self.video.index
        for packet in splicer.spliced(self._packets(container)):
            if packet.stream_index == index:
                yield packet
            elif keeps_sound:
                self.sound.append(packet)

    def _packets(self, container: InputContainer) -> Iterator[av.Packet[Any]]:
        form = container.format.name
        self._log.clear()
        try:
            for packet in container.demux():
                self._hear(form)
                if packet.size:
                    self._is_torn = packet.is_corrupt
                    if form in WITHOUT_SHOWING_TIMES:
                        packet.pts = packet.dts  # FFmpeg has made one up.
                    yield packet
        except OSError as error:
            raise InputError(f"cannot read the video {self._path}: {error.strerror}") from error
        except av.FFmpegError as error:
            self._complaint = error.strerror

    def _hear(self, form: str) -> None:
        """Only the demuxer's complaints count. Decoders also complain of files that are whole."""
        while self._log:
            _, author, text = self._log.pop(0)
            if author == form:
                self._complaint = self._complaint or text.strip()

    def _fault(self, shown: int, splicer: Splicer, flaws: int) -> str | None:
        container, listed = self.container, self.video.frames
        count = f"{shown} of the {listed} frames that it lists" if shown < listed else f"{shown} frames"
        for end, stated, slack in self._lengths(splicer):
            if end < stated - slack:
                return f"is cut short: it ends at {end:.2f} s of {stated:.2f} s, with {count}"
        size = max(container.size or 0, 0)  # A pipe has none.
        if size and any(x.index_entries[-1].pos >= size for x in container.streams if len(x.index_entries)):
            return f"is cut short: its index goes on beyond its end, and it shows {count}"
        is_ragged = container.format.name == "mpegts" and all(size % packet for packet in TS_PACKETS)
        if self._is_torn or is_ragged:
            return f"is cut short: it ends in the middle of a packet, with {count}"
        if self._complaint:
            return f"is damaged or cut short ({self._complaint}): it shows {count}"
        if flaws:
            return f"is damaged or cut short: it shows {count}, and at least {flaws} could not be decoded in full"
        return None

    def _lengths(self, splicer: Splicer) -> Iterator[tuple[float, float, float]]:
        """Where the packets ended, where the file says that they end, and the difference that means nothing."""
        form, video, tick = self.container.format.name, self.video, float(self.video.time_base or 1)
        if form == "avi":
            yield splicer.video_end, video.frames * tick, 0.5 / float(self.rate)
        # The length of a broadcast is worked out from what is there, and an .mp4's index says more than its length.
        elif not splicer.may_jump and "mp4" not in form:
            yield splicer.end, (self.container.duration or 0) / av.time_base, SLACK + 1 / float(self.rate)
