import numpy as np
import pytest

from ncnnpy import InputError
from ncnnpy.tasks.speech.sound import samples_of
from tests.jobs.video.clips import clip
from tests.tasks.speech.made_up import RATE, bursts, recording


def read(path, complain=pytest.fail):
    return np.concatenate(list(samples_of(path, complain)))


@pytest.mark.parametrize(
    ("name", "rate", "codec", "layout"),
    [
        ("a.wav", 8000, "pcm_s16le", "mono"),
        ("a.wav", 48000, "pcm_f32le", "stereo"),
        ("a.flac", 44100, "flac", "stereo"),
    ],
)
def test_any_rate_and_layout_give_the_same_samples(tmp_path, name, rate, codec, layout):
    samples = read(recording(tmp_path / name, bursts(2, rate), rate, codec, layout))
    np.testing.assert_allclose(samples, bursts(2), atol=1e-3)


def test_a_video_gives_its_sound_if_it_has_any(tmp_path):
    assert len(read(clip(str(tmp_path / "a.mkv"), range(25), sound="flac"))) == RATE
    with pytest.raises(InputError, match=r"b\.mkv has no sound"):
        read(clip(str(tmp_path / "b.mkv"), range(2)))


def test_sound_that_starts_after_the_picture_keeps_its_time(tmp_path):
    def earlier(_, packet):
        packet.pts = packet.dts = packet.pts - 50

    samples = read(
        clip(str(tmp_path / "a.mkv"), range(50, 75), codec="mjpeg", sound="flac", restamp=earlier, pix_fmt="yuvj420p")
    )
    assert len(samples) == 3 * RATE
    assert not samples[: 2 * RATE].any()


def test_files_of_two_rates_that_were_joined_are_read_to_the_end(tmp_path):
    parts = [recording(tmp_path / "a.aac", bursts(2, rate), rate, "aac").read_bytes() for rate in (22050, 44100)]
    (tmp_path / "a.aac").write_bytes(b"".join(parts))
    assert len(read(tmp_path / "a.aac")) == pytest.approx(4 * RATE, rel=0.04)


def test_damage_is_passed_over_and_told(tmp_path):
    data = bytearray(recording(file := tmp_path / "a.m4a", bursts(4), codec="aac").read_bytes())
    data[len(data) // 3 : len(data) // 3 + 900] = b"\xff" * 900
    file.write_bytes(data)
    told = []
    assert 3 * RATE < len(read(file, told.append)) < 4 * RATE
    assert "could not be decoded" in told[0]
