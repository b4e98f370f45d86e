"""The binary form of a .param, which the wheel reads from the same file."""

import ncnn
import numpy as np
import pytest

import ncnnpy
from ncnnpy.format.binary import LAYER_TYPES
from tests.format.binary_writer import to_binary, words
from tests.graph.random_graphs import random_network
from tests.wheel import Network, assert_close, line, plain_net, seeded, uniform

EVERY_VALUE = Network(
    [
        line("Clip", "in", "clipped", min=-0.5, max=1),
        line("Eltwise", "clipped other", "sum", op_type=1, coeffs=[0.5, -2]),
        line("Flip", "sum", "flipped", axes=[-1]),
        line("Reshape", "flipped", "out", shape_expr="*(0w,2),-1"),
    ],
    {blob: uniform(seeded(blob), (4, 3)) for blob in ("in", "other")},
)


def test_the_indices_of_the_types_are_the_wheels():
    assert [ncnn.layer_to_index(name) for name in LAYER_TYPES] == list(range(110))


@pytest.mark.parametrize("network", [EVERY_VALUE, *map(random_network, range(8))])
def test_against_the_wheel(network, tmp_path):
    data, indices = to_binary(network.param)
    (param := tmp_path / "model.param.bin").write_bytes(data)
    (tmp_path / "model.bin").write_bytes(network.bin)
    feed = {indices[blob]: array for blob, array in network.feed.items()}
    outputs = [indices[blob] for blob in network.outputs]
    results = ncnnpy.load(param, device="cpu").run(feed, outputs)

    wheel = plain_net()
    assert wheel.load_param_bin(str(param)) == wheel.load_model(str(tmp_path / "model.bin")) == 0
    with wheel.create_extractor() as extractor:
        for index, array in feed.items():
            extractor.input(index, ncnn.Mat(array).clone())
        for index in outputs:
            assert_close(results[str(index)], np.array(extractor.extract(index)[1]))


def test_a_whole_number_on_a_float_key():
    data, _ = to_binary(b"7767517\n2 2\nInput in 0 1 in\nClip clip 1 1 in out 0=-1 1=6")
    assert ncnnpy.load(data, device="cpu").run({0: [-3, 9]})["1"].tolist() == [-1, 6]


def test_layers_past_the_count_get_a_warning():
    data, _ = to_binary(b"7767517\n2 2\nInput in 0 1 in\nAbsVal abs 1 1 in out")
    with pytest.warns(UserWarning, match="goes on for 24 bytes after the 1 layers"):
        assert ncnnpy.load(words(7767517, 1) + data[8:], device="cpu").outputs == ["0"]


def test_every_truncation_is_refused():
    data, _ = to_binary(EVERY_VALUE.param)
    for length in range(4, len(data)):
        with pytest.raises(ncnnpy.ModelError, match="truncated or damaged at byte"):
            ncnnpy.load(data[:length], device="cpu")


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ((256 + 3, 0, 1, 0, -233), "'custom.3'"),
        ((16, -1, 1, 0, -233), "damaged"),
        ((16, 0, 2**31 - 1, 0, -233), "damaged"),
        ((16, 0, 1, 0, -23330, 2**31 - 1, -233), "damaged"),
        ((16, 0, 1, 0, -23330, -1, -233), "damaged"),
        ((16, 0, 1, 0, -23430, -1, -233), "damaged"),
    ],
)
def test_damage(layer, message):
    with pytest.raises(ncnnpy.ModelError, match=message):
        ncnnpy.load(words(7767517, 1, 1, *layer), device="cpu")
