import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

from tests.jobs.video.clips import clip, same

CHAPTERS = [
    {"id": i + 1, "start": 80 * i, "end": 80 * i + 80, "time_base": Fraction(1, 1000), "metadata": {"title": title}}
    for i, title in enumerate(["Opening", "Énd"])
]
RARE_FLAGS = ("comment", "original", "hearing_impaired", "visual_impaired")
FONT = b"glyphs" * 20


def film():
    """With two tracks of sound, forced subtitles, chapters, a font and a cover."""
    clip("plain.mkv", range(4), sound="libopus")
    Path("words.srt").write_text("1\n00:00:00,040 --> 00:00:00,120\nhello\n")
    Image.new("RGB", (20, 30), "red").save(cover := io.BytesIO(), "JPEG")
    with av.open("plain.mkv") as plain, av.open("words.srt") as words, av.open("in.mkv", "w") as file:
        originals = [*plain.streams, plain.streams.audio[0], words.streams[0]]
        copies = [file.add_stream_from_template(stream, opaque=True) for stream in originals]
        commentary = sum(Disposition[name] for name in RARE_FLAGS)
        for copy, flags in zip(
            copies, (Disposition.default, commentary, Disposition.default, Disposition.forced), strict=True
        ):
            copy.disposition = flags
            copy.metadata["language"] = "fin"
        file.add_attachment("Fancy.ttf", "font/ttf", FONT)
        file.add_attachment("cover.jpg", "image/jpeg", cover.getvalue())
        file.set_chapters(CHAPTERS)
        for packet in [*plain.demux(), *words.demux()]:
            for copy in [x for x, old in zip(copies, originals, strict=True) if packet.size and old is packet.stream]:
                twin = av.Packet(bytes(packet))
                for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                    setattr(twin, name, getattr(packet, name))
                twin.stream = copy
                file.mux(twin)
    return cover.getvalue()


def described(name):
    with av.open(name) as file:
        chapters = [(float(x["start"] * x["time_base"]), x["metadata"]["title"]) for x in file.chapters()]
        return [(x.type, x.disposition, x.language) for x in file.streams], chapters


def cover_of(name):
    with av.open(name) as file:
        return bytes(next(file.demux(file.streams.video[1])))


def test_an_mkv_keeps_everything():
    cover = film()
    assert "warning" not in same("in.mkv", "-o", "out.mkv").stderr
    assert described("out.mkv") == described("in.mkv")
    assert cover_of("out.mkv") == cover
    with av.open("out.mkv") as file:
        assert [(x.name, x.data) for x in file.streams.attachments] == [("Fancy.ttf", FONT)]
        assert [bytes(x) for x in file.demux(subtitles=0) if x.size] == [b"hello"]


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_other_formats_keep_what_they_can_and_name_the_rest(suffix):
    cover = film()
    said = same("in.mkv", "-o", f"out{suffix}").stderr
    (before, _), (after, chapters) = described("in.mkv"), described(f"out{suffix}")
    assert chapters == [(0, "Opening"), (0.08, "Énd")]
    assert "Fancy.ttf" in said
    assert "subtitles in stream 3" in said
    assert "cover" in said if suffix == ".webm" else cover_of("out.mp4") == cover
    assert after[2] == before[2]
    for flag in RARE_FLAGS:
        assert bool(after[1][1] & Disposition[flag]) != (f"the flag {flag} " in said), flag


def test_an_mp4s_own_chapters_and_cover_are_no_loss():
    cover = film()
    same("in.mkv", "-o", "between.mp4")
    for output in ("out.mp4", "out.mkv"):
        assert "warning" not in same("between.mp4", "-o", output).stderr
        assert described(output)[1] == described("in.mkv")[1]
        assert cover_of(output) == cover


def test_a_second_video_stream_is_named_whatever_is_written():
    with av.open(clip("one.mkv", range(2))) as one, av.open("in.mkv", "w") as file:
        copies = [file.add_stream_from_template(one.streams.video[0], opaque=True) for _ in range(2)]
        for packet in (packet for packet in one.demux() if packet.size):
            for packet.stream in copies:
                file.mux(packet)
    assert "2 video streams" in same("in.mkv", "-o", "out.jsonl").stderr
    assert "the video in stream 1" in same("in.mkv", "-o", "out.mkv").stderr


@pytest.mark.parametrize("alpha", [255, 100])
def test_transparency_goes_into_a_folder_and_is_named_for_a_video(alpha):
    with av.open("in.mkv", "w") as file:
        video = file.add_stream("ffv1", 25, width=16, height=16, pix_fmt="yuva444p10le")
        file.mux(
            [*video.encode(av.VideoFrame.from_ndarray(np.full((16, 16, 4), alpha, np.uint8), "rgba")), *video.encode()]
        )
    assert ("transparency" in same("in.mkv", "-o", "out.mp4").stderr) == (alpha < 255)
    same("in.mkv", "-o", "out/")
    assert abs(Image.open("out/in-000000.png").convert("RGBA").getpixel((0, 0))[3] - alpha) <= 1
