"""All that a video file holds beside its picture. It is copied where the new file can hold it, and else named."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Discard, Disposition, Stream

from ncnnpy import ffmpeg
from ncnnpy.errors import InputError
from ncnnpy.jobs.video.reader import Reader

_ROLES = {"default", "forced", "comment", "dub", "hearing_impaired", "captions", "visual_impaired", "descriptions"}
FLAGS = {"matroska": {*_ROLES, "original"}, "mp4": _ROLES, "webm": {"default", "forced"}, "mov": {"default"}}
"""The flags of a stream that each format holds."""
PICTURE_TAGS = ("title", "language", "timecode", "creation_time")
"""The other tags of the picture's stream, such as its encoder and its size in bytes, are no longer true."""
SIDE_DATA = {
    "MASTERING_DISPLAY_METADATA": "the HDR mastering display",
    "CONTENT_LIGHT_LEVEL": "the HDR light levels",
    "DYNAMIC_HDR_PLUS": "the HDR10+ metadata",
    "DOVI_METADATA": "the Dolby Vision metadata",
    "A53_CC": "the closed captions inside the picture",
    "SPHERICAL": "the 360-degree projection",
    "STEREO3D": "the stereo 3D layout",
    "ICC_PROFILE": "the ICC profile",
}
"""What a frame may carry that PyAV cannot put on a new one."""


class Streams:
    """Adds to `container` what `source` has beside the picture, which is already there as `video`."""

    def __init__(self, source: Reader, container: OutputContainer, video: Stream, path: Path) -> None:
        self._container, self._form, self._path = container, container.format.name, path
        self._copies: dict[int, Stream] = {}
        self._next: dict[int, tuple[int, int]] = {}
        self._lost: list[str] = []
        container.metadata.update(source.container.metadata)
        container.set_chapters(source.container.chapters())
        video.metadata.update({key: x for key, x in source.video.metadata.items() if key.lower() in PICTURE_TAGS})
        self._flag(video, source.video)
        for stream in source.container.streams:
            if stream.index != source.video.index:
                self._add(stream, source.first.sound)
        self._lost += _side_data(source.first.content)

    def name_losses(self) -> None:
        if self._lost:
            warnings.warn(f"{self._path} loses what it cannot hold: {'; '.join(self._lost)}", stacklevel=2)

    def copy(self, packets: Iterable[av.Packet[Any]]) -> None:
        for packet in packets:
            if (copy := self._copies.get(packet.stream_index)) is None:
                continue
            self._keep_order(packet)
            packet.stream = copy
            self._container.mux(packet)

    def _keep_order(self, packet: av.Packet[Any]) -> None:
        """A muxer refuses a packet that has no time, or is earlier than the last."""
        earliest, expected = self._next.get(packet.stream_index, (None, 0))
        time = next((stamp for stamp in (packet.dts, packet.pts) if stamp is not None), expected)
        if earliest is not None:
            time = max(time, earliest)
        packet.pts = packet.dts = time
        # Matroska lets packets share a time. Other formats need a tick between them, which may now be a coarser one.
        old, new = (ffmpeg.fraction(x.time_base) for x in (packet, self._copies[packet.stream_index]))
        gap = 0 if self._form in ("matroska", "webm") else math.ceil(new / old)
        self._next[packet.stream_index] = time + gap, time + (packet.duration or 0)

    def _add(self, stream: Stream, first_packets: Iterable[av.Packet[Any]]) -> None:
        is_cover = bool(stream.disposition & Disposition.attached_pic)
        if stream.type == "data":
            # An .mp4 has its chapters and its time code in such tracks, and the muxer makes those anew.
            if stream.discard != Discard.all and "timecode" not in stream.metadata:
                self._lost.append(_described(stream))
        elif is_cover and self._form == "matroska":
            # It is an attachment there, which the muxer would not make of a stream.
            kind = {"mjpeg": "jpeg"}.get(_codec(stream), _codec(stream))
            data = b"".join(bytes(packet) for packet in first_packets if packet.stream_index == stream.index)
            self._container.add_attachment(stream.metadata.get("filename", f"cover.{kind}"), f"image/{kind}", data)
        elif (stream.type != "video" or is_cover) and _holds(self._form, stream):
            copy = self._copies[stream.index] = self._container.add_stream_from_template(stream, opaque=True)
            copy.metadata.update(stream.metadata)
            self._flag(copy, stream)
        elif stream.type == "audio" and _holds("matroska", stream):
            raise InputError(f"{self._path} cannot hold the sound, which is {_codec(stream)}: write a .mkv")
        else:
            self._lost.append(_described(stream))

    def _flag(self, copy: Stream, stream: Stream) -> None:
        copy.disposition = stream.disposition
        names = {flag.name or "" for flag in Disposition if flag & stream.disposition}
        for name in sorted(names - FLAGS[self._form] - {"attached_pic"}):
            self._lost.append(f"the flag {name} of {_described(stream)}")


def _holds(form: str, stream: Stream) -> bool:
    """Found by trying, since a muxer also refuses some codings that it lists."""
    if stream.type == "attachment":
        return form == "matroska"
    try:
        with av.open(io.BytesIO(), "w", form) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def _codec(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


def _described(stream: Stream) -> str:
    if stream.type == "attachment":
        return f"the attachment {stream.metadata.get('filename', stream.index)}"
    if stream.disposition & Disposition.attached_pic:
        return "the cover picture"
    kind = {"audio": "sound", "subtitle": "subtitles"}.get(stream.type, stream.type)
    return f"the {kind} in stream {stream.index}" + (f" ({_codec(stream)})" if stream.codec_context else "")


def _side_data(frame: av.VideoFrame | Path) -> list[str]:
    assert isinstance(frame, av.VideoFrame)
    try:
        return [what for name, what in SIDE_DATA.items() if frame.side_data.get(name) is not None]
    except ValueError:  # Of a kind that PyAV does not know.
        return ["the frames' side data"]
