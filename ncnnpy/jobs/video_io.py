"""Reading and writing video through PyAV. Pictures are made again; all else is copied."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import with_channels

# For each extension: the container, the encoder, and a quality at which the loss is hard to see.
_H264 = ("libx264", {"crf": "18"})
FORMATS = {
    ".mp4": ("mp4", *_H264),
    ".m4v": ("mp4", *_H264),
    ".mov": ("mov", *_H264),
    ".mkv": ("matroska", *_H264),
    ".webm": ("webm", "libvpx-vp9", {"crf": "24", "b": "0", "row-mt": "1", "cpu-used": "4"}),
}
# The tags for the matrix from RGB to YUV, as in ITU-T H.273.
_RGB, _UNSPECIFIED, _BT601 = 0, 2, 6


@contextlib.contextmanager
def blaming(message: str) -> Iterator[None]:
    """FFmpeg's errors do not say which file they are about."""
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{message}: {error.strerror}") from error


def open_video(path: Path) -> InputContainer:
    with blaming(f"cannot read the video {path}"):
        container = av.open(str(path.absolute()), metadata_errors="replace")
    if not container.streams.video:
        container.close()
        raise InputError(f"{path} holds no video")
    return container


def frames_and_sound(container: InputContainer, path: Path) -> Iterator[av.VideoFrame | av.Packet[Any]]:
    """The frames of the first video stream in the order shown, with the packets of other streams between them."""
    video, count = container.streams.video[0], 0
    video.thread_type = "SLICE"  # Threads for whole frames would hide a damaged one.
    with blaming(f"{path} is damaged or truncated"):
        for packet in container.demux():
            if packet.stream is not video:
                yield packet
                continue
            for frame in video.decode(packet):
                if frame.pts is None:  # Some containers only count their frames.
                    frame.pts = round(count / (video.guessed_rate or 25) / (video.time_base or 1))
                frame.time_base = video.time_base or Fraction(1)
                count += 1
                yield frame
    if not count:
        raise InputError(f"{path} holds no frames")
    # A file that ends early raises nothing. Only a warning, since an edited one may hide frames on purpose.
    if count < video.frames:
        warnings.warn(
            f"{path} shows {count} of the {video.frames} frames that it lists: is it cut short?", stacklevel=2
        )


def upright(frame: av.VideoFrame) -> Array:
    """RGB as a player shows it."""
    return np.rot90(frame.to_ndarray(format="rgb24"), _quarter_turns(frame))


def like(frame: av.VideoFrame, pixels: Array) -> av.VideoFrame:
    """Upright `pixels` as a frame to stand in for `frame`: at its time, turned as it is, and in its colours."""
    stored = np.ascontiguousarray(np.rot90(with_channels(pixels, 3), -_quarter_turns(frame)))
    height, width = stored.shape[:2]
    # 4:2:0 plays everywhere, but needs even sides.
    form = "yuv444p" if width % 2 or height % 2 else "yuv420p"
    is_tagged = frame.colorspace not in (_RGB, _UNSPECIFIED)
    made = av.VideoFrame.from_numpy_buffer(stored, "rgb24").reformat(
        format=form,
        dst_colorspace=frame.colorspace if is_tagged else Colorspace.ITU601,
        dst_color_range=ColorRange.MPEG,
    )
    # Untagged frames are read as BT.601. Players guess by the size, which may now be another, so it is stated.
    made.colorspace = frame.colorspace if is_tagged else _BT601
    made.color_primaries, made.color_trc = frame.color_primaries, frame.color_trc
    made.pts, made.time_base, made.duration = frame.pts, frame.time_base, frame.duration
    return made


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90)


class Writer:
    """A video with the streams of `source`. Its size is that of the first frame, so other packets wait for that."""

    def __init__(self, file: BinaryIO, path: Path, source: InputContainer) -> None:
        form, codec, options = FORMATS[path.suffix.lower()]
        self._container = av.open(file, "w", form)
        self._container.metadata.update(source.metadata)
        original = source.streams.video[0]
        video = self._container.add_stream(codec, original.guessed_rate, dict(options))
        assert isinstance(video, av.VideoStream)
        self._video = video
        video.time_base = video.codec_context.time_base = original.time_base or Fraction(1, 1000)
        video.thread_type = "AUTO"
        if original.sample_aspect_ratio:
            video.codec_context.sample_aspect_ratio = original.sample_aspect_ratio
        self._copies = {}
        for stream in (*source.streams.audio, *source.streams.subtitles):
            if stream.codec_context.name in self._container.supported_codecs:
                copy = self._copies[stream.index] = self._container.add_stream_from_template(stream)
                copy.metadata.update(stream.metadata)
            elif stream.type == "audio":
                raise InputError(f"{path} cannot hold the sound, which is {stream.codec_context.name}: write a .mkv")
            else:
                warnings.warn(f"{path} loses subtitles that it cannot hold", stacklevel=2)
        self._early: list[av.Packet[Any]] | None = []
        self._durations: dict[int | None, int] = {}

    def copy(self, packet: av.Packet[Any]) -> None:
        if not packet.size or packet.stream.index not in self._copies:
            return
        packet.stream = self._copies[packet.stream.index]
        if self._early is None:
            self._container.mux(packet)
        else:
            self._early.append(packet)

    def encode(self, made: av.VideoFrame, original: av.VideoFrame) -> None:
        if self._early is not None:
            self._describe(made, original)
            self._container.start_encoding()
            self._container.mux(self._early)
            self._early = None
        self._durations[made.pts] = made.duration
        self._mux(self._video.encode(made))

    def finish(self) -> None:
        self._mux(self._video.encode(None))

    def close(self) -> None:
        self._container.close()

    def _describe(self, made: av.VideoFrame, original: av.VideoFrame) -> None:
        video = self._video
        video.width, video.height, video.pix_fmt = made.width, made.height, made.format.name
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(video.codec_context, name, getattr(made, name))
        if matrix := original.side_data.get("DISPLAYMATRIX"):
            video.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())

    def _mux(self, packets: list[av.Packet[Any]]) -> None:
        for packet in packets:
            # Encoders drop the durations, and the last frame's is part of the video's.
            packet.duration = self._durations.pop(packet.pts, 0)
            self._container.mux(packet)
