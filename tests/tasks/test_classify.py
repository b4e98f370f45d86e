from pathlib import Path

import numpy as np
import pytest

from ncnnpy.errors import Error, InputError
from ncnnpy.tasks.classify import Classify
from ncnnpy.tasks.labels import Labels
from ncnnpy.tasks.settings import Settings

SCORES = np.array([1, 5, 2, 5, -1, 3, 0], np.float32)


def labelled(names):
    return Settings(labels=Labels(tuple(names), Path("names.txt")))


@pytest.mark.parametrize("shape", [(7,), (1, 7), (7, 1, 1)])
def test_the_best_five_come_first_and_ties_keep_their_order(shape):
    classes = Classify().decode({"out": SCORES.reshape(shape)}, labelled("abcdefg")).to_json()["classes"]
    assert [tuple(entry.values()) for entry in classes] == [
        (1, "b", 5),
        (3, "d", 5),
        (5, "f", 3),
        (2, "c", 2),
        (0, "a", 1),
    ]


def test_without_labels_a_class_goes_by_its_index():
    assert Classify().decode({"out": SCORES[:2]}, Settings()).rows() == [
        ("5.0000", "1", "class 1"),
        ("1.0000", "0", "class 0"),
    ]


@pytest.mark.parametrize("outputs", [{"a": np.zeros((2, 3))}, {"a": SCORES, "b": SCORES}, {"a": np.zeros(1)}])
def test_other_outputs_are_refused(outputs):
    assert not Classify().suits(outputs)
    with pytest.raises(InputError, match=r"one vector of scores, but the model gives a \("):
        Classify().decode(outputs, Settings())


def test_labels_must_number_as_the_classes_do():
    with pytest.raises(InputError, match=r"names\.txt holds 8 labels, but the model has 7"):
        Classify().decode({"out": SCORES}, labelled("abcdefgh"))


def test_nan_is_no_answer():
    with pytest.raises(Error, match="NaN"):
        Classify().decode({"out": np.array([1, np.nan])}, Settings())
