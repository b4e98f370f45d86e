"""Every encoding of the .bin, against values worked out here and against the wheel."""

import struct

import numpy as np
import pytest

import ncnnpy
from tests.wheel import Network, line

WEIGHTS = np.float32([[1.5, -2, 0.25], [3, 0, -0.5], [-1, 8, 0.75]])  # an odd count, so most encodings are padded
BIAS = np.float32([1, 2, 3])
X = np.float32([1, 2, 4])
TABLE = np.arange(-128, 128, dtype="<f4") / 4

ENCODINGS = {
    "fp32": (0, WEIGHTS.tobytes()),
    "raw fp32": (0x0002C056, WEIGHTS.tobytes()),
    "fp16": (0x01306B47, WEIGHTS.astype("<f2").tobytes()),
    "bf16": (0x01348B83, WEIGHTS.view("<u2")[:, 1::2].tobytes()),
    "table": (1, TABLE.tobytes() + (WEIGHTS * 4 + 128).astype("u1").tobytes()),
}


def network(**params):
    lines = [line("InnerProduct", "in", "out", num_output=3, weight_data_size=9, bias_term=True, **params)]
    return Network(lines, {"in": X})


def stored(tag, data):
    return struct.pack("<I", tag) + data + bytes(-len(data) % 4) + BIAS.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_float_encodings(encoding, monkeypatch):
    monkeypatch.setattr(Network, "bin", stored(*ENCODINGS[encoding]))
    np.testing.assert_array_equal(network().load().run({"in": X})["out"], WEIGHTS @ X + BIAS)
    network().check(("cpu", "fp32"))


def test_int8(monkeypatch):
    scales = np.float32([4, 4, 4, 1]).tobytes()  # of each row of weights, then of the input
    monkeypatch.setattr(Network, "bin", stored(0x000D4B38, (WEIGHTS * 4).astype("i1").tobytes()) + scales)
    quantized = network(int8_scale_term=1)
    np.testing.assert_array_equal(quantized.load().run({"in": X})["out"], WEIGHTS @ X + BIAS)
    quantized.check(("cpu", "fp32"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_truncation_is_refused(encoding):
    param, data = network().param, stored(*ENCODINGS[encoding])
    for length in range(1, len(data)):
        with pytest.raises(ncnnpy.ModelError, match=r"truncated.* of layer 'innerproduct_out'"):
            ncnnpy.load(param, data[:length], device="cpu")


def test_bytes_left_over_mean_the_wrong_file():
    with pytest.raises(ncnnpy.ModelError, match="8 bytes are left over"):
        ncnnpy.load(network().param, network().bin + bytes(8), device="cpu")


def test_seeded_weights_depend_only_on_the_seed():
    def answer(seed):
        return ncnnpy.load(network().param, ncnnpy.SeededWeights(seed), device="cpu").run({"in": X})["out"].tolist()

    assert answer(1) == answer(1) != answer(2)
