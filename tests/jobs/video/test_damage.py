from pathlib import Path

import av
import pytest

from ncnnpy.jobs.video import decoder
from tests.jobs.video.clips import clip, copied, frames_of, same

KINDS = [
    *((f"in.{suffix}", "libx264") for suffix in ("mp4", "mkv", "avi", "flv", "ts")),
    ("in.webm", "libvpx-vp9"),
    ("in.avi", "mjpeg"),
]


def packets_of(name):
    with av.open(name) as file:
        return [(packet.pos, bytes(packet)) for packet in file.demux(video=0) if packet.size]


def made(name, codec, count=20):
    return clip(name, range(count), codec=codec, options={"bf": "0"}, pix_fmt=f"yuv{'j' * (codec == 'mjpeg')}420p")


@pytest.mark.parametrize("lost", [1, 8])
@pytest.mark.parametrize(("name", "codec"), KINDS)
def test_a_file_that_is_cut_short_is_reported_and_done_as_far_as_it_goes(name, codec, lost):
    whole = made(name, codec).read_bytes()
    assert "warning" not in same(name).stderr
    Path(name).write_bytes(whole[: packets_of(name)[-lost][0] + 18])
    numbers, _, said = copied(name)
    assert numbers[: 20 - lost] == list(range(20 - lost))
    assert name in said
    assert "cut short" in said


@pytest.mark.parametrize(("name", "header"), [("in.mp4", 0), ("in.avi", 8), ("in.flv", 0)])
def test_a_cut_between_two_packets_is_reported(name, header):
    whole = made(name, "libx264").read_bytes()
    Path(name).write_bytes(whole[: packets_of(name)[-1 if name != "in.flv" else -10][0] - header])
    assert "cut short" in same(name).stderr


def test_a_download_that_ends_in_zeros_is_reported():
    whole = made("in.mkv", "libx264").read_bytes()
    Path("in.mkv").write_bytes(whole[: packets_of("in.mkv")[-8][0] - 3].ljust(len(whole), b"\0"))
    assert "cut short" in same("in.mkv").stderr


def test_frames_that_an_edit_hides_are_no_damage():
    numbers, _, said = copied(clip("in.mp4", range(-4, 6)))
    assert numbers == list(range(4, 10))
    assert "warning" not in said


@pytest.mark.parametrize("bad", [5, 26, 29])
def test_a_damaged_packet_is_reported_and_costs_only_its_own_frame_with_any_threads(bad, monkeypatch):
    monkeypatch.setattr(decoder, "THREADS", 8)
    data = bytearray(clip("in.mp4", range(30), options={"g": "1"}).read_bytes())
    start, _ = packets_of("in.mp4")[bad]
    data[start : start + 4] = b"\x7f\xff\xff\xff"
    Path("in.mp4").write_bytes(data)
    numbers, times, said = copied("in.mp4")
    assert numbers == [i for i in range(30) if i != bad]
    assert list(times) == [i / 25 for i in numbers]
    assert "in.mp4 is damaged" in said


def test_tags_in_another_encoding_are_no_obstacle():
    titled = clip("in.mkv", range(2), prepare=lambda file, video: file.metadata.update(title="caf?"))
    titled.write_bytes(titled.read_bytes().replace(b"caf?", b"caf\xe9"))
    same("in.mkv", "-o", "out.mp4")
    assert b"caf\xe9" in Path("out.mp4").read_bytes()
    Path("out.mp4").write_bytes(Path("out.mp4").read_bytes().replace(b"caf\xe9", b"cafe"))
    assert len(frames_of("out.mp4")) == 2
