"""Where a model comes from: paths and bytes, and files damaged at random."""

import re
from collections import Counter

import numpy as np
import pytest

import ncnnpy
from tests.format.binary_writer import to_binary
from tests.gpu.networks import dense_layer
from tests.graph.random_graphs import random_network
from tests.wheel import assert_close, seeded

NETWORK = dense_layer(4, 3)


@pytest.fixture
def param(tmp_path):
    (tmp_path / "modèle v1.1.bin").write_bytes(NETWORK.bin)
    (file := tmp_path / "modèle v1.1.param").write_bytes(NETWORK.param)
    return file


def test_paths_and_bytes_give_the_same_model(param):
    ((blob, want),) = NETWORK.expected().items()
    for files in [
        (param,),
        (str(param), str(param.with_suffix(".bin"))),
        (param, NETWORK.bin),
        (bytearray(NETWORK.param), memoryview(NETWORK.bin)),
    ]:
        assert_close(ncnnpy.load(*files, device="cpu").run(NETWORK.feed)[blob], want)


def test_weights_given_as_a_buffer_are_not_shared_with_it():
    net = ncnnpy.load(NETWORK.param, buffer := bytearray(NETWORK.bin), device="cpu")
    buffer[:] = bytes(len(buffer))
    np.testing.assert_equal(net.run(NETWORK.feed), NETWORK.load().run(NETWORK.feed))


def test_missing_files(param):
    param.with_suffix(".bin").unlink()
    for given, message in [
        (param, r"v1\.1\.bin: cannot read the \.bin"),
        (param.with_name("other.param"), r"other\.param: cannot read the \.param"),
        (param.parent, r"v1\.1\.bin: cannot read the \.bin"),
        (NETWORK.param, "needs its weights too"),
    ]:
        with pytest.raises(ncnnpy.ModelError, match=message):
            ncnnpy.load(given, device="cpu")


@pytest.mark.parametrize("wrong", [NETWORK.param.decode(), "a\0b.param", None, 3], ids=range(4))
def test_what_is_neither_a_path_nor_bytes(wrong):
    with pytest.raises(ncnnpy.ModelError, match="path or bytes"):
        ncnnpy.load(wrong, device="cpu")


def test_a_path_may_hold_a_line_break(param):
    param.with_suffix(".bin").rename(param.with_name("two\nlines.bin"))
    assert ncnnpy.load(param.rename(param.with_name("two\nlines.param")), device="cpu").inputs == list(NETWORK.feed)


def test_swapped_files():
    for files in [(NETWORK.bin, NETWORK.param), (NETWORK.param, NETWORK.param)]:
        with pytest.raises(ncnnpy.ModelError, match="swapped"):
            ncnnpy.load(*files, device="cpu")


def with_a_wrong_number(param, rng):
    numbers = list(re.finditer(rb"(?<=[=, ])-?\d+\b", param))
    start, end = numbers[rng.integers(len(numbers))].span()
    return param[:start] + rng.choice([b"0", b"-1", b"2", b"5", b"-233", b"0.5", b"nan", b"1,2", b"x"]) + param[end:]


def with_a_wrong_word(data, rng):
    words = np.frombuffer(data, "<i4").copy()
    words[rng.integers(len(words))] = rng.choice([0, -1, 2, 5, 40, -233, -23301, -23401])
    return words.tobytes()


@pytest.mark.filterwarnings("ignore:.*(unknown key|count in its header)")
@pytest.mark.parametrize("seed", range(20))
def test_random_damage_gives_an_answer_or_one_of_our_errors(seed):
    network, rng, outcomes = random_network(seed, steps=5), seeded(seed), Counter()
    text, weights = network.param, network.bin
    binary, _ = to_binary(text)
    for _ in range(20):
        for param in (with_a_wrong_number(text, rng), with_a_wrong_word(binary, rng)):
            try:
                net = ncnnpy.load(param, weights, device="cpu")
                net.run(dict(zip(net.inputs, network.feed.values(), strict=False)))
                outcomes["ran"] += 1
            except ncnnpy.Error:
                outcomes["refused"] += 1
    assert outcomes.keys() == {"ran", "refused"}
