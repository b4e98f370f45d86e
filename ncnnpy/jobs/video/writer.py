"""Encoding frames into a video file."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av

from ncnnpy import ffmpeg
from ncnnpy.errors import InputError
from ncnnpy.jobs.video.colours import UNSPECIFIED
from ncnnpy.jobs.video.conversion import Look
from ncnnpy.jobs.video.display import Display
from ncnnpy.jobs.video.encoders import Encoding
from ncnnpy.jobs.video.reader import Reader
from ncnnpy.jobs.video.retiming import Retimed
from ncnnpy.jobs.video.source import Frame, Source
from ncnnpy.jobs.video.streams import Streams

THREADS = 0
"""0 leaves it to the encoder."""
FASTEST = 240
"""Frames a second. Some encoders take no more, and it is only a hint to them."""


class Writer:
    """All that the format or the encoder will refuse is refused here, before there is a frame.

    The encoder is given frames at a steady rate, since some take no other. Their real times go on its packets.
    """

    def __init__(self, file: BinaryIO, path: Path, encoding: Encoding, look: Look, source: Source) -> None:
        self._path, self._source = path, source
        self._file = _PatientFile(file)
        self._times, self._durations = array("q"), array("q")
        # Without this flag, an .mp4 states its matrix only if the primaries and the transfer are known too.
        options = (
            {"movflags": "write_colr"}
            if encoding.container in ("mp4", "mov") and look.tags.matrix != UNSPECIFIED
            else {}
        )
        self._container = av.open(self._file, "w", encoding.container, container_options=options, **ffmpeg.ANY_TAGS)
        self._video = self._added(encoding, look)
        self._original = original = source.source if isinstance(source, Retimed) else source
        self._streams = Streams(original, self._container, self._video, path) if isinstance(original, Reader) else None
        with ffmpeg.complaints() as log:
            try:
                self._container.start_encoding()
            except av.FFmpegError as error:
                reason = log[0][2].strip() if log else error.strerror
                raise InputError(
                    f"cannot write {path} with {encoding.codec.name}, as {look.size} in {look.format}: {reason}"
                ) from error
        if self._streams:
            self._streams.name_losses()

    def write(self, made: av.VideoFrame, original: Frame) -> None:
        codec = self._video.codec_context
        made.pts, made.time_base, made.duration = len(self._times), codec.time_base, 1
        self._times.append(original.time)
        self._durations.append(original.duration)
        with self._failures():
            if self._streams:
                self._streams.copy(original.sound)
            self._mux(self._video.encode(made))

    def finish(self) -> None:
        with self._failures():
            self._mux(self._video.encode(None))
            if self._streams and isinstance(self._original, Reader):
                self._streams.copy(self._original.sound)
            self._container.close()

    def close(self) -> None:
        with contextlib.suppress(av.FFmpegError):
            self._container.close()

    def _added(self, encoding: Encoding, look: Look) -> av.VideoStream:
        name, rate = encoding.codec.name, min(self._source.rate, Fraction(FASTEST))
        try:
            video = self._container.add_stream(name, rate, dict(encoding.options))
        except ValueError as error:
            raise InputError(f"{self._path} cannot hold {name}: name another --codec, or another extension") from error
        assert isinstance(video, av.VideoStream)
        video.time_base = self._source.tick
        codec = video.codec_context
        codec.time_base = 1 / rate.limit_denominator(1001)
        (codec.width, codec.height), codec.pix_fmt = look.size, look.format
        codec.colorspace, codec.color_range, codec.color_primaries, codec.color_trc = look.tags
        codec.thread_type, codec.thread_count = av.codec.context.ThreadType.AUTO, THREADS
        if encoding.codec.canonical_name == "hevc" and encoding.container in ("mp4", "mov"):
            codec.codec_tag = "hvc1"  # Apple's players take no other.
        if look.display != Display():
            video.set_display_matrix(look.display.matrix)
        return video

    def _mux(self, packets: list[av.Packet[Any]]) -> None:
        for packet in packets:
            assert packet.pts is not None
            shown, decoded = packet.pts, packet.pts if packet.dts is None else packet.dts
            packet.time_base, packet.duration = self._source.tick, self._durations[shown]
            packet.pts, packet.dts = self._time_of(shown), self._time_of(decoded)
            self._container.mux(packet)

    def _time_of(self, number: int) -> int:
        """With B-frames, decoding begins some frames before the first."""
        return self._times[max(number, 0)] + min(number, 0) * self._durations[0]

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        with ffmpeg.blaming(f"cannot write {self._path}"):
            yield
        if self._file.failure:
            raise self._file.failure


class _PatientFile:
    """Keeps an error for later. PyAV prints a traceback for each one that it meets inside FFmpeg but the last."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.failure: OSError | None = None

    def write(self, data: bytes) -> None:
        self._try(self._file.write, data)

    def seek(self, offset: int, whence: int) -> int:
        return self._try(self._file.seek, offset, whence) or 0

    def tell(self) -> int:
        return self._file.tell()

    def _try(self, call: Callable[..., int], *arguments: Any) -> int | None:
        try:
            return None if self.failure else call(*arguments)
        except OSError as error:
            self.failure = error
            return None
