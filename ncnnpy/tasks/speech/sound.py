"""The sound of any file that PyAV reads, as Whisper takes it: one channel of 16,000 samples a second."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from ncnnpy import ffmpeg
from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.tasks.speech.activity import RATE


def samples_of(path: Path, complain: Callable[[str], None]) -> Generator[Array, None, None]:
    """Runs of samples from -1 to 1, decoded as they are asked for. `complain` hears of what cannot be decoded."""
    with ffmpeg.blaming(f"cannot read the sound of {path}"), _opened(path) as container:
        stream = container.streams.best("audio")
        if not isinstance(stream, AudioStream):
            raise InputError(f"{path} has no sound that can be decoded")
        if stream.start_time and stream.time_base:  # In a video, the sound may start after the picture.
            delay = stream.start_time * ffmpeg.fraction(stream.time_base) - (container.start_time or 0) / av.time_base
            yield from itertools.repeat(np.zeros(RATE // 100, np.float32), round(delay * 100))
        frames = _frames(container, stream, complain)
        for _, alike in itertools.groupby(frames, lambda x: (x.format.name, x.layout.name, x.sample_rate)):
            resampler = av.AudioResampler("s16", "mono", RATE)
            for frame in itertools.chain(alike, [None]):
                yield from (x.to_ndarray()[0] / np.float32(32768) for x in resampler.resample(frame))


def _opened(path: Path) -> InputContainer:
    try:
        # FFmpeg would take a relative name with a colon for an address.
        container: InputContainer = av.open(str(path.absolute()), "r", **ffmpeg.ANY_TAGS)
    except (av.error.InvalidDataError, av.error.EOFError) as error:
        raise InputError(f"{path} is damaged or cut short, or is neither sound nor video") from error
    return container


def _frames(container: InputContainer, stream: AudioStream, complain: Callable[[str], None]) -> Iterator[av.AudioFrame]:
    @contextlib.contextmanager
    def passing_over_damage() -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            complain(f"The sound that could not be decoded is left out: {error.strerror}.")

    with passing_over_damage():
        for packet in container.demux(stream):
            with passing_over_damage():
                yield from stream.decode(packet)
