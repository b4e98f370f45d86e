import string

import numpy as np
import pytest

from ncnnpy.tasks.text.line import SAMPLE_WORDS
from tests.tasks.made_up import constant_model, noise, predictor, write_model

LETTERS = list(string.digits + string.ascii_letters)
SAMPLE = " ".join(SAMPLE_WORDS)


def reader(folder, classes, lines, text=SAMPLE, arrange=np.asarray):
    """It reads this text in any picture. In `classes`, the blank is empty."""
    steps = [classes.index(x) for letter in text if letter in classes for x in (letter, letter, "")]
    (folder / "keys.txt").write_text("\n".join(lines), "utf-8")
    return constant_model(folder, {"out": arrange(np.eye(len(classes))[steps] * 20 - 5)})


@pytest.mark.parametrize("arrange", [np.asarray, np.transpose, lambda x: x[:, None]])
@pytest.mark.parametrize(
    ("classes", "lines"),
    [
        (["", *LETTERS], LETTERS),
        (["", *LETTERS, " "], LETTERS),
        (["", *LETTERS], ["#", *LETTERS]),
        (["", *LETTERS, " "], ["#", *LETTERS]),
        (["", *LETTERS], [*LETTERS, "#"]),
        ([*LETTERS, ""], LETTERS),
        ([*LETTERS, ""], [*LETTERS, "#"]),
        ([*LETTERS, " ", ""], LETTERS),
    ],
)
def test_a_trial_finds_the_blank_of_the_list_beside_the_model(tmp_path, classes, lines, arrange):
    result = predictor(reader(tmp_path, classes, lines, arrange=arrange))(noise(32, 100))
    assert (result.text, result.doubts) == (SAMPLE if " " in classes else SAMPLE.replace(" ", ""), [])
    assert result.score == pytest.approx(1)


def test_another_models_list_is_doubted_even_with_flags(tmp_path):
    model = reader(tmp_path, ["", *LETTERS], LETTERS[::-1])
    assert predictor(model)(noise(32, 100)).doubts
    assert predictor(model, task="text", size=(100, 32), pixel="rgb")(noise(32, 100)).doubts


def test_a_list_that_no_trial_can_test_is_doubted_until_flags_describe_the_model(tmp_path):
    letters = list("абвгдежзиклм")
    model = reader(tmp_path, [*letters, ""], letters, "желе")
    assert predictor(model)(noise(32, 100)).doubts
    result = predictor(model, pixel="rgb", blank="last")(noise(32, 100))
    assert (result.text, result.doubts) == ("желе", [])


@pytest.mark.parametrize(("step", "declared", "steps"), [(4, "", 80), (8, "", 60), (4, "0=100 1=64 2=3", 160)])
def test_a_line_keeps_its_proportions_at_its_familys_height(tmp_path, step, declared, steps):
    lines = [f"Input in 0 1 in {declared}", "Reduction m 1 1 in m 0=3 1=0 -23303=1,1 4=1 5=1"]
    lines += [f"Pooling p 1 1 m p 1={step} 11=1 2={step} 12=1", "Permute out 1 1 p out 0=3"]
    result = predictor(write_model(tmp_path, lines), task="text", labels=["a", "b"])(noise(20, 200))
    assert result.outputs["out"].size == 3 * steps


def test_a_table_beside_a_list_of_words_is_not_text(tmp_path):
    assert predictor(reader(tmp_path, ["", *LETTERS], [x * 3 for x in LETTERS]))(noise(32, 100)).task == "raw"
