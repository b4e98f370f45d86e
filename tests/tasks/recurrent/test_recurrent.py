"""A small matting model in RVM's pattern, against a loop on the wheel that feeds the state back."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ncnnpy
from tests.jobs.running import editions, parsed, pixels, run
from tests.jobs.video.clips import clip, frames_of, rgb
from tests.tasks.made_up import predictor
from tests.wheel import Network, line

STATE = 5


def convolution(x, y, inputs, outputs, stride=1, activation=0):
    sizes = {"num_output": outputs, "kernel_w": 3, "weight_data_size": inputs * outputs * 9}
    return line("Convolution", x, y, **sizes, stride_w=stride, pad_left=1, activation_type=activation)


def as_large_as(x, other, y):
    return line("Interp", f"{x} {other}", y, resize_type=2, dynamic_target_size=True)


SIGMOID, MULTIPLY, FROM = 4, 2, 7
GRU = [
    line("Split", "small", "small_a small_b"),
    line("Split", "h", "h_a h_b"),
    convolution("small_a", "x", 3, 4, stride=2),
    line("Concat", "x h_a", "joined"),
    line("Split", "joined", "joined_a joined_b"),
    convolution("joined_a", "z", 4 + STATE, STATE, activation=SIGMOID),
    line("Split", "z", "z_a z_b"),
    convolution("joined_b", "c", 4 + STATE, STATE),
    line("TanH", "c", "fresh"),
    line("BinaryOp", "z_a fresh", "taken", op_type=MULTIPLY),
    line("BinaryOp", "z_b", "rest", op_type=FROM, with_scalar=True, b=1),
    line("BinaryOp", "rest h_b", "kept", op_type=MULTIPLY),
    line("BinaryOp", "kept taken", "sum"),
    line("Split", "sum", "used next"),
    convolution("used", "half", STATE, 1, activation=SIGMOID),
    as_large_as("half", "small_b", "coarse"),
]
GUIDED = [
    *GRU,
    line("Split", "coarse", "coarse_a matte"),
    line("Split", "full", "full_a full_b"),
    as_large_as("coarse_a", "full_a", "large"),
    line("Concat", "large full_b", "both"),
    convolution("both", "sharp", 4, 1, activation=SIGMOID),
]
AVERAGE = [line("Eltwise", "small h", "next", op_type=1, coeffs=[0.25, 0.75])]


def frame(index, size=(32, 24)):
    return np.random.default_rng(index).integers(0, 256, (*size[::-1], 3), np.uint8)


def planes(picture):
    return (picture.transpose(2, 0, 1) / 255).astype(np.float32)


def written(lines, inputs=("small", "h"), card=""):
    network = Network(lines, dict.fromkeys(inputs))
    Path("m.param").write_bytes(network.param)
    Path("m.bin").write_bytes(network.bin)
    if card:
        Path("m.card.toml").write_text(f"version = 1\n{card}\n")
    return "m.param"


def on_the_wheel(frames, lines=GRU, blob="coarse", guides=()):
    state = np.zeros((STATE, *((side + 1) // 2 for side in frames[0].shape[:2])), np.float32)
    for index, picture in enumerate(frames):
        feed = {"small": planes(picture), "h": state} | ({"full": planes(guides[index])} if guides else {})
        outputs = Network(lines, feed, (blob, "next")).expected()
        state = outputs["next"]
        yield outputs[blob][0] * 255


def video(count):
    file = clip("clip.mkv", range(count), frame, "ffv1", pix_fmt="bgr0")
    return [rgb(x).astype(np.uint8) for x in frames_of(file)]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_video_job_matches_the_loop_and_so_does_one_that_resumes(target):
    frames, model = video(10), written(GUIDED, ("full", "small", "h"))
    command = (model, "clip.mkv", "-o", "out/", "--device", target[0], "--precision", target[1], "--threads", "4")
    assert "assuming --state h=next (from the graph)" in run(*command).stderr
    before = editions("out")
    for index in (4, 9):
        Path(f"out/clip-00000{index}.png").unlink()
    assert "8 frames were finished before" in run(*command).stderr
    assert sum(before[name] == edition for name, edition in editions("out").items()) == 8

    expected = list(on_the_wheel(frames, GUIDED, "matte", frames))
    for index, matte in enumerate(expected):
        assert np.abs(pixels(f"out/clip-00000{index}.png") - matte).max() < 1
    assert np.abs(next(on_the_wheel(frames[9:], GUIDED, "matte", frames[9:])) - expected[9]).max() > 5


def test_a_large_frame_is_seen_small_and_sharpened_at_its_own_size():
    large = [frame(index, (1024, 12)) for index in range(2)]
    small = [np.asarray(Image.fromarray(x).resize((512, 6), Image.Resampling.BILINEAR)) for x in large]
    results = predictor(written(GUIDED, ("full", "small", "h"))).map(large)
    for result, matte in zip(results, on_the_wheel(small, GUIDED, "sharp", large), strict=True):
        assert np.abs(result.array - matte).max() < 1
        assert result.doubts == []


def test_map_carries_the_state_until_the_size_changes_and_single_pictures_have_none():
    predict, frames = predictor(written(GRU)), [frame(0), frame(1), frame(2, (15, 9)), frame(3, (15, 9))]
    for result, matte in zip(predict.map(frames), [*on_the_wheel(frames[:2]), *on_the_wheel(frames[2:])], strict=True):
        assert np.abs(result.array - matte).max() < 1
    for result, picture in zip(predict(frames), frames, strict=True):
        assert np.abs(result.array - next(on_the_wheel([picture]))).max() < 1
        assert len(result.doubts) == 1


def test_one_picture_is_cut_out_and_the_card_keeps_the_state():
    Image.fromarray(frame(0)).save("a.png")
    run(written(GRU), "a.png", "--cutout", "-o", "cut.png", "--save-card")
    assert np.abs(pixels("cut.png") - np.dstack([frame(0), next(on_the_wheel([frame(0)]))])).max() < 1
    assert 'state = "h=next"' in Path("m.card.toml").read_text()


@pytest.mark.parametrize("card", ['state = { h = "next" }', 'state = ["h = next"]', '[state]\nh = "next"'])
def test_a_card_makes_a_model_of_any_graph_recurrent(card):
    frames, average = video(4), 0
    run(written(AVERAGE, card=card), "clip.mkv", "-o", "out.mov", "--codec", "png")
    for made, picture in zip(frames_of("out.mov"), frames, strict=True):
        average = 0.25 * picture + 0.75 * average
        assert np.abs(rgb(made) - average).max() < 1


def test_scores_come_from_the_state_too():
    frames = video(3)
    lines = [*AVERAGE, line("Pooling", "next", "scores", pooling_type=1, global_pooling=True)]
    answers = parsed(run(written(lines), "clip.mkv", "--state", "h=next", "--task", "classify", "--json").stdout)
    scores = {x["index"]: x["score"] for x in answers[2]["classes"]}
    expected = sum(0.25 * 0.75 ** (2 - i) * planes(x).mean((1, 2)) for i, x in enumerate(frames))
    assert [scores[i] for i in range(3)] == pytest.approx(expected, rel=1e-4)


def test_a_model_that_only_ends_in_such_a_sum_is_not_taken_for_recurrent():
    with pytest.raises(ncnnpy.InputError, match="the model has 2 inputs"):
        predictor(written(GRU[:13]))(frame(0))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--state", "h=nxt"], "there is no blob 'nxt'"),
        (["--state", "x=next"], "none of the model's inputs"),
        (["--state", "h=next,small=coarse"], "must leave one input for the frame"),
        (["--state", "h=coarse"], "h takes (5, 12, 16), but coarse is (1, 24, 32)"),
        (["--task", "detect"], "with state, the task is one of"),
        (["--task", "raw", "--bits", "16"], "--bits 16 needs --task image"),
        (["--memory", "1G"], "not for a model with state"),
    ],
)
def test_state_that_cannot_work_says_why(flags, words):
    video(2)
    assert words in run(written(GRU), "clip.mkv", "-o", "out.mp4", *flags, status=1).stderr
    assert not Path("out.mp4").exists()
