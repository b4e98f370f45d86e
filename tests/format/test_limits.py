"""Files past a limit are refused before they are read, and odd text is read without a fuss."""

import os

import pytest

import ncnnpy
from ncnnpy.files import MAX_TEXT_BYTES
from ncnnpy.format.source import MAX_BYTES
from ncnnpy.settings.card import read_card
from tests.format.binary_writer import words

CONSTANT = b"7767517\n1 1\nMemoryData data 0 1 out 0=4\n"


def sparse(path, size):
    path.touch()
    os.truncate(path, size)
    return path


def test_files_that_are_too_large(tmp_path):
    with pytest.raises(ncnnpy.ModelError, match=r"m\.param has .* 32 MiB; were .* swapped"):
        ncnnpy.load(sparse(tmp_path / "m.param", MAX_BYTES[".param"] + 1))
    with pytest.raises(ncnnpy.ModelError, match=r"m\.bin has .* 16,384 MiB"):
        ncnnpy.load(CONSTANT, sparse(tmp_path / "m.bin", MAX_BYTES[".bin"] + 1))
    with pytest.raises(ncnnpy.InputError, match="larger than the limit"):
        read_card(sparse(tmp_path / "m.card.toml", MAX_TEXT_BYTES + 1))


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(pipe := tmp_path / "m.param")
    with pytest.raises(ncnnpy.ModelError, match="pipe"):
        ncnnpy.load(pipe)


@pytest.mark.parametrize("param", [b"7767517\n100001 1\n", words(7767517, 100_001, 1)], ids=["text", "binary"])
def test_too_many_layers(param):
    with pytest.raises(ncnnpy.ModelError, match="1 to 100,000"):
        ncnnpy.load(param)


def test_too_many_made_up_weights():
    lines = [f"MemoryData data{i} 0 1 out{i} 0=2000000000" for i in range(3)]
    with pytest.raises(ncnnpy.ModelError, match="24,000,000,000 bytes of weights"):
        ncnnpy.load("\n".join(["7767517", "3 3", *lines]).encode(), ncnnpy.SeededWeights())


def test_a_card_that_nests_too_deeply(tmp_path):
    (card := tmp_path / "m.card.toml").write_text("version = 1\nmean = " + "[" * 100_000)
    with pytest.raises(ncnnpy.InputError, match="not valid TOML"):
        read_card(card)


def test_names_in_a_legacy_encoding_stay_distinct():
    net = ncnnpy.load("7767517\n2 2\nInput a 0 1 输入\nAbsVal b 1 1 输入 输出\n".encode("gbk"), device="cpu")
    assert net.inputs != net.outputs
    assert net.run({net.inputs[0]: [-2]})[net.outputs[0]] == 2
