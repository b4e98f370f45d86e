"""What happens when fp16 is not enough: falling back to fp32, or keeping some layers in it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ncnnpy
from ncnnpy.runtime import backends
from tests.wheel import Network, assert_close, line

PRODUCT = {"num_output": 4, "weight_data_size": 16}


def overflowing(*between, last="Noop"):
    """The first product gives about 80,000, and the second brings that back to near 1."""
    lines = [line("InnerProduct", "in", "a", **PRODUCT), *between]
    lines += [line("Convolution", "b" if between else "a", "c", kernel_w=1, **PRODUCT), line(last, "c", "out")]
    return Scaled(lines, {"in": np.float32([1000, 2000, 3000, 2000])})


class Scaled(Network):
    @property
    def bin(self):
        return b"".join(bytes(4) + np.full(16, weight, "<f4").tobytes() for weight in (10, 3e-6))


@pytest.fixture
def auto_is_fp16(monkeypatch):
    monkeypatch.setattr(backends, "fastest_precision", lambda _: "fp16-storage")


@pytest.mark.parametrize("last", ["Noop", "Sigmoid"])
def test_auto_goes_on_in_fp32_with_one_warning(last, auto_is_fp16):
    network = overflowing(last=last)
    net = network.load("vulkan", "auto")
    net.run({"in": np.ones(4)})
    assert net.precision == "fp16-storage"
    with pytest.warns(RuntimeWarning, match="overflowed fp16.*ncnnpy verify") as caught, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(net.run, [network.feed] * 8))
    assert (len(caught), net.precision) == (1, "fp32")
    for result in results:
        assert_close(result["out"], network.expected()["out"])


def test_a_weight_that_is_too_large_for_fp16(auto_is_fp16):
    network = Network([line("InnerProduct", "in", "out", **PRODUCT)], {"in": np.ones(4)}, weights={"weight_data": 1e5})
    net = network.load("vulkan", "auto")
    with pytest.warns(RuntimeWarning, match="weight of 1e.05"):
        net.plan(network.feed)
    assert net.run(network.feed)["out"].tolist() == [4e5] * 4


def test_a_precision_given_by_name_never_falls_back():
    network = overflowing()
    with pytest.raises(ncnnpy.PrecisionError, match="ncnnpy verify"):
        network.load("vulkan", "fp16-storage").run(network.feed)


@pytest.mark.parametrize("between", [(), (line("Split", "a", "b unused"),)], ids=["direct", "split"])
@pytest.mark.parametrize("kept", ["innerproduct_a", ["in..convolution_c"]])
def test_a_layer_kept_in_fp32_hands_on_what_fp16_cannot_hold(between, kept):
    network = overflowing(*between)
    net = ncnnpy.load(network.param, network.bin, "vulkan", "fp16-storage", keep_fp32=kept)
    assert_close(net.run(network.feed, ["out"])["out"], network.expected()["out"])


def test_a_kept_layer_has_fp32_inputs_and_weights():
    """Neither 4097 nor 1 + 2**-12 is an fp16 number."""
    feed = {"in": np.full((4, 1, 1), 4097)}
    network = Network(
        [line("Convolution", "in", "out", kernel_w=1, **PRODUCT)], feed, weights={"weight_data": 1 + 2**-12}
    )
    net = ncnnpy.load(network.param, network.bin, "vulkan", "fp16-storage", keep_fp32=["convolution_out"])
    np.testing.assert_allclose(net.run(feed)["out"], 4 * 4097 * (1 + 2**-12), rtol=1e-6)


@pytest.mark.parametrize("name", ["innerproduct", "in..innerproduct"])
def test_an_unknown_layer_to_keep(name):
    network = overflowing()
    with pytest.raises(ncnnpy.InputError, match=r"no layer 'innerproduct'.*'innerproduct_a'"):
        ncnnpy.load(network.param, network.bin, "cpu", keep_fp32=[name])
