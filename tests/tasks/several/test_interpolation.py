import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import ncnnpy
from ncnnpy.cli import main
from tests.jobs.running import pictures, pixels, run
from tests.tasks.made_up import noise, predictor, write_model
from tests.tasks.several.graphs import CAIN, FADE, IFRNET, MEAN, RIFE, as_its_makers_do, written

FIRST = noise(37, 50)
SECOND = FIRST[::-1] // 2


def flat(level, channels=3, dtype=np.uint8):
    return np.full((6, 8, channels), level, dtype)


@pytest.mark.parametrize(
    ("family", "time"), [(RIFE, 0.5), (RIFE, 0.2), (IFRNET, 0.7), (CAIN, 0.5)], ids=["rife", "early", "ifrnet", "cain"]
)
def test_each_family_is_fed_as_its_makers_feed_it(tmp_path, family, time):
    param = written(tmp_path, family)
    made = predictor(param).between(FIRST, SECOND, time).array
    assert np.abs(made - as_its_makers_do(param, family, FIRST, SECOND, time)).max() <= 1


def test_a_gpu_makes_the_same_frame(tmp_path):
    param = written(tmp_path, RIFE)
    made = predictor(param, device="vulkan", precision="fp32").between(FIRST, SECOND).array
    assert np.abs(made - as_its_makers_do(param, RIFE, FIRST, SECOND)).max() <= 1


@pytest.mark.parametrize("inputs", [["a.png", "b.png"], ["in1=b.png", "in0=a.png"]])
@pytest.mark.parametrize(("output", "file"), [("mid.png", "mid.png"), ("out/", "out/*.png")])
def test_the_command_takes_two_pictures(tmp_path, monkeypatch, inputs, output, file):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(FIRST).save("a.png")
    Image.fromarray(SECOND).save("b.png")
    param = written(tmp_path, RIFE)
    assert json.loads(run(str(param), *inputs, "-o", output, "--json").stdout)["task"] == "image"
    [made] = tmp_path.glob(file)
    assert np.abs(pixels(made) - as_its_makers_do(param, RIFE, FIRST, SECOND)).max() <= 1
    assert "it is an input" in run(str(param), *inputs, "-o", "b.png", status=1).stderr


def test_a_model_without_a_time_step_halves_again(tmp_path):
    predict = predictor(written(tmp_path, MEAN))
    assert [predict.between(flat(0), flat(160), n / 8).array.max() for n in range(9)] == list(range(0, 161, 20))
    with pytest.raises(ncnnpy.InputError, match="only halve"):
        predict.between(flat(0), flat(160), 0.3)


def test_depth_and_transparency_are_interpolated_too(tmp_path):
    predict = predictor(written(tmp_path, FADE))
    made = predict.between(flat(1000, 4, np.uint16), flat(5000, 4, np.uint16), 0.25)
    assert (made.array == flat(2000, 4, np.uint16)).all()
    assert made.doubts == []


@pytest.mark.parametrize("settings", [{"pixel": "bgr", "mean": (10, 20, 30), "norm": (1, 2, 3)}, {"size": 16}])
def test_the_result_is_on_the_scale_and_of_the_size_of_the_inputs(tmp_path, settings):
    made = predictor(written(tmp_path, FADE), **settings).between(flat((0, 100, 200)), flat((40, 60, 0)))
    assert (made.array == flat((20, 80, 100))).all()


@pytest.mark.parametrize(
    ("lines", "time", "words"),
    [
        (["Eltwise out 2 1 in0 in1 out 0=1"], 0.5, "guessed pixels"),
        (["BinaryOp none 1 1 in2 none 0=2 1=1 2=0.0", "BinaryOp t 1 1 none t 0=0 1=1 2=0.5"], 0.3, "but the middle"),
        (["BinaryOp t 1 1 in2 t 0=2 1=1 2=0.0"], 0.5, "between two others"),
    ],
)
def test_what_a_check_does_not_confirm_is_a_doubt(tmp_path, lines, time, words):
    fade = [] if "out" in lines[-1] else ["Split times 1 2 t t0 t1", *FADE[1:]]
    predict = predictor(written(tmp_path, lines + fade))
    [doubt] = predict.between(flat(10), flat(20), time).doubts
    assert words in doubt
    assert doubt in predict.notes[-1]


def test_what_cannot_be_interpolated_says_why(tmp_path):
    predict = predictor(written(tmp_path, FADE))
    with pytest.raises(ncnnpy.InputError, match="8x6 and 50x37"):
        predict.between(flat(0), FIRST)
    with pytest.raises(ncnnpy.InputError, match="from 0"):
        predict.between(FIRST, FIRST, 1.5)
    with pytest.raises(ncnnpy.InputError, match="does not interpolate"):
        predictor(write_model(tmp_path, ["Input in 0 1 in", "ReLU out 1 1 in out"])).between(FIRST, FIRST)
    with pytest.raises(ncnnpy.InputError, match="does not interpolate"):
        predictor(written(tmp_path, ["Concat out 2 1 in0 in1 out"])).between(FIRST, FIRST)


def test_identify_names_the_family(tmp_path):
    said = CliRunner().invoke(main, ["identify", str(written(tmp_path, IFRNET)), "--device", "cpu"]).stdout
    assert "like IFRNet, with a time step" in said
    assert "--mean 127.5" in said


def test_a_folder_that_happens_to_hold_two_pictures_is_no_pair(tmp_path):
    pictures(tmp_path / "in/9.png", tmp_path / "in/10.png")
    assert "takes two pictures" in run(str(written(tmp_path, FADE)), str(tmp_path / "in"), status=1).stderr
