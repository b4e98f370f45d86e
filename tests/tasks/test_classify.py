import numpy as np
import pytest

from ncnnpy.errors import Error, InputError
from tests.tasks.made_up import constant_model, noise, predictor

SCORES = np.array([1, 5, 2, 5, -1, 3, 0], np.float32)


@pytest.fixture
def classify(tmp_path):
    return lambda outputs, **settings: predictor(constant_model(tmp_path, outputs), **settings)(noise(4, 4))


@pytest.mark.parametrize("shape", [(7,), (1, 7), (7, 1, 1)])
def test_the_best_five_come_first_and_ties_keep_their_order(classify, shape):
    classes = classify({"out": SCORES.reshape(shape)}, labels=list("abcdefg")).to_json()["classes"]
    assert [tuple(entry.values()) for entry in classes] == [
        (1, "b", 5),
        (3, "d", 5),
        (5, "f", 3),
        (2, "c", 2),
        (0, "a", 1),
    ]


def test_without_labels_a_class_goes_by_its_index_or_by_imagenets_name(classify):
    assert [entry.label for entry in classify({"out": SCORES[:2]}).classes] == ["class 1", "class 0"]
    assert classify({"out": np.eye(1000)[285]}).classes[0].label == "Egyptian cat"


@pytest.mark.parametrize("outputs", [{"a": np.zeros((2, 3))}, {"a": SCORES, "b": SCORES}, {"a": np.zeros(1)}])
def test_other_outputs_are_refused(classify, outputs):
    assert classify(outputs).task == "raw"
    with pytest.raises(InputError, match=r"one vector of scores, but the model gives a \("):
        classify(outputs, task="classify")


def test_labels_must_number_as_the_classes_do(classify):
    with pytest.raises(InputError, match="holds 8 labels, but the model has 7"):
        classify({"out": SCORES}, labels=list("abcdefgh"))


def test_nan_is_no_answer(classify):
    with pytest.raises(Error, match="NaN"):
        classify({"out": np.array([1, np.nan])})
