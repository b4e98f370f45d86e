from pathlib import Path

import av
import numpy as np
import pytest

from tests.jobs.video.clips import clip, copied, frames_of

UNEVEN = [0, 1, 2, 7, 8, 9, 10, 20, 21, 22, 23, 24]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"in.{suffix}", "libx264") for suffix in ("mp4", "mkv", "avi", "ts", "flv", "asf", "nut")),
        ("in.avi", "mpeg4"),
        ("in.mpg", "mpeg2video"),
    ],
)
def test_b_frames_keep_their_order_and_their_uneven_times(name, codec):
    options = {"bf": "2", "b_strategy": "0", "qmax": "6"}
    numbers, times, said = copied(clip(name, UNEVEN, codec=codec, options=options))
    assert 3 in {frame.pict_type for frame in frames_of(name)}
    assert numbers == list(range(12))
    np.testing.assert_allclose(times - times[0], np.array(UNEVEN) / 25, atol=0.001)
    assert "warning" not in said


def test_a_bare_stream_is_counted_at_its_rate():
    numbers, times, _ = copied(clip("in.h264", range(8)))
    assert (numbers, list(times)) == (list(range(8)), [i / 25 for i in range(8)])


def test_stamps_in_the_order_stored_are_put_in_the_order_shown():
    def as_stored(index, packet):
        packet.pts = packet.dts = index

    numbers, times, _ = copied(clip("in.mkv", range(30), options={"bf": "8", "b_strategy": "0"}, restamp=as_stored))
    assert (numbers, list(times)) == (list(range(30)), [i / 25 for i in range(30)])


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
@pytest.mark.parametrize(
    ("stamps", "expected"),
    [([0, 1, 1, 1, 2, 5, 5], [0, 40, 41, 42, 80, 200, 201]), ([0] * 20, range(0, 800, 40))],
    ids=["some", "all"],
)
def test_a_repeated_stamp_loses_no_frame_and_moves_no_other(stamps, expected, output):
    def repeated(index, packet):
        packet.pts = packet.dts = stamps[index]

    numbers, times, _ = copied(clip("in.mkv", range(len(stamps)), options={"bf": "0"}, restamp=repeated), output)
    assert numbers == list(range(len(stamps)))
    np.testing.assert_allclose(times * 1000, expected)


@pytest.mark.parametrize("starts", [(0, 0, 0), (500, 0, 90_000)], ids=["restarting", "back-then-far-on"])
@pytest.mark.parametrize(("suffix", "codec"), [(".ts", "libx264"), (".mpg", "mpeg2video")])
def test_joined_streams_follow_each_other(suffix, codec, starts):
    options = {"bf": "2", "qmax": "6"}
    parts = [clip(f"part{suffix}", range(x, x + 6), codec=codec, options=options).read_bytes() for x in starts]
    Path(f"in{suffix}").write_bytes(b"".join(parts))
    numbers, times, said = copied(f"in{suffix}")
    assert numbers == [*range(6)] * 3
    np.testing.assert_allclose(np.diff(times), 0.04, atol=0.001)
    assert "warning" not in said


def test_the_sound_of_joined_streams_stays_with_the_picture():
    def sound_times(name):
        with av.open(name) as file:
            return np.array([float(x.pts * x.time_base) for x in file.demux(audio=0) if x.size])

    Path("in.ts").write_bytes(clip("part.ts", range(30), sound="aac").read_bytes() * 3)
    own = sound_times("part.ts") - frames_of("part.ts")[0].time
    numbers, times, _ = copied("in.ts", "out.mkv")
    assert numbers == [*range(30)] * 3
    np.testing.assert_allclose(sound_times("out.mkv"), np.hstack([own + start for start in times[::30]]), atol=0.002)
    assert np.diff(times).max() < 0.4  # The sound of a part is longer by its encoder's two packets of padding.


def test_a_long_pause_is_kept_where_the_format_has_no_jumps():
    assert list(copied(clip("in.mkv", [0, 1, 1000, 1001]))[1]) == [0, 0.04, 40, 40.04]
