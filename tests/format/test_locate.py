import shutil
from pathlib import Path

import pytest

import ncnnpy

DIGITS = Path(__file__).parents[2] / "models/digits"


@pytest.mark.parametrize("name", ["", "digits.param", "digits.bin"])
def test_load_takes_a_folder_or_either_file(name):
    assert ncnnpy.load(DIGITS / name, device="cpu").outputs == ncnnpy.load(DIGITS / "digits.param").outputs


def test_a_file_given_with_its_weights_is_the_param_whatever_its_name(tmp_path):
    shutil.copy(DIGITS / "digits.param", tmp_path / "graph.bin")
    assert ncnnpy.load(tmp_path / "graph.bin", DIGITS / "digits.bin", device="cpu").layers


@pytest.mark.parametrize("suffix", [".param", ".bin"])
def test_a_name_that_is_too_long_is_a_model_error(suffix):
    with pytest.raises(ncnnpy.ModelError, match="cannot read"):
        ncnnpy.load("x" * 300 + suffix)
