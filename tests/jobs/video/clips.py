"""Tiny videos whose frames tell their own number, and a model that gives its picture back."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tests.jobs.running import parsed, run
from tests.tasks.made_up import write_model

RATE = 8000
LOSSLESS = ("--crf", "0")


def same(*arguments, **more):
    model = write_model(Path(), ["Input in 0 1 in 0=0 1=0 2=3", "ReLU out 1 1 in out"], name=".same")
    return run(str(model), "--range", "0,1", *arguments, **more)


def numbered(index):
    """Noise that costs bytes, around a gray patch whose level is the number."""
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    pixels[:32, :32] = 20 + 7 * (index % 32)
    return np.hstack([pixels[:, :32], np.roll(pixels[:, 32:], index, 0)])


def number_of(frame):
    return round((frame.to_ndarray(format="gray", dst_color_range="JPEG")[4:28, 4:28].mean() - 19) / 7)


def clip(name, times, pixels=numbered, codec="libx264", sound=None, options=None, prepare=None, restamp=None, **coding):
    """A frame at each of `times` in 1/25 s, and a tone if `sound` names an encoder. `restamp` may alter each packet."""
    first = pixels(0) if callable(pixels) else pixels
    with av.open(name, "w", options={"movflags": "faststart"} if name.endswith(".mp4") else {}) as file:
        video = file.add_stream(codec, 25, options)
        coder = video.codec_context
        coder.height, coder.width = first.shape[:2]
        for key, value in coding.items():
            setattr(coder, key, value)
        audio = sound and file.add_stream(sound, RATE, layout="mono")
        if prepare:
            prepare(file, video)
        packets = []
        for index, time in enumerate(times):
            shown = np.ascontiguousarray(pixels(index) if callable(pixels) else pixels)
            frame = av.VideoFrame.from_ndarray(shown, "rgb48le" if shown.dtype == np.uint16 else "rgb24")
            frame.colorspace = coding.get("colorspace", frame.colorspace)
            frame = frame.reformat(format=coder.pix_fmt, dst_color_range=coding.get("color_range"))
            frame.pts, frame.time_base = time, Fraction(1, 25)
            packets += video.encode(frame)
        packets += video.encode()
        for index, packet in enumerate(packets if restamp else ()):
            restamp(index, packet)
        if audio:
            tone = np.sin(np.arange((times[-1] + 1) * RATE // 25, dtype=np.float32) / 3)[None]
            samples = av.AudioFrame.from_ndarray(tone[:, times[0] * RATE // 25 :], "fltp", "mono")
            samples.sample_rate, samples.pts, samples.time_base = RATE, times[0] * RATE // 25, Fraction(1, RATE)
            packets += [*audio.encode(samples), *audio.encode()]
        file.mux(packets)
    return Path(name)


def frames_of(name):
    with av.open(str(name)) as file:
        return list(file.decode(video=0))


def sound_of(name):
    with av.open(name) as file:
        return np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])


def rgb(frame):
    return frame.to_ndarray(format="rgb24").astype(int)


def copied(name, output="out.mp4"):
    """The numbers and the times of the frames in a copy, whose JSON must give the same times, and what was said."""
    result = same(str(name), "--json", "-o", output)
    frames, times = frames_of(output), [line["time"] for line in parsed(result.stdout)]
    np.testing.assert_allclose([frame.time for frame in frames], times, atol=0.001)
    return [number_of(frame) for frame in frames], np.array(times), result.stderr
