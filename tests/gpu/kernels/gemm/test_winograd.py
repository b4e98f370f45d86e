"""Winograd's kernel. A software device is never given it, so here it is made to."""

import numpy as np
import pytest

from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm import product
from tests.gpu.kernels.gemm.test_tiles import gated_convolution
from tests.gpu.scheduling import TARGETS, scheduled
from tests.gpu.test_limits import checked
from tests.wheel import Network, line, seeded, uniform

SMALL = Tile("winograd", 4, 1, 2, 2, 16, 1)
LARGE = Tile("winograd-4x4", 8, 1, 1, 4, 36, 4)


def with_tile(tile, network, precision, monkeypatch):
    usual = product.choose_tile
    monkeypatch.setattr(
        product, "choose_tile", lambda problem, target: tile if problem.stride == 1 else usual(problem, target)
    )
    return network.load("vulkan", precision)


def convolution(shape, outputs, groups=1, **parameters):
    size = outputs * shape[0] // groups * 9
    filters = {"num_output": outputs, "kernel_w": 3, "bias_term": 1, "weight_data_size": size, "group": groups}
    layer = line("ConvolutionDepthWise", "x", "out", **filters, **parameters)
    return Network([layer], {"x": uniform(seeded(shape), shape)})


@pytest.mark.parametrize(
    ("network", "precision", "tile"),
    [
        (gated_convolution(), "fp32", Tile("winograd", 4, 2, 4, 2, 16, 2)),
        (convolution((16, 8, 10), 12), "fp32", SMALL),
        (convolution((16, 9, 7), 12), "fp16-storage", SMALL),
        (convolution((24, 1, 6), 20, groups=2, pad_left=0, pad_right=3, pad_top=2, pad_bottom=0), "fp32", SMALL),
        (convolution((16, 10, 14), 12), "fp32", LARGE),
        (convolution((24, 1, 6), 20, groups=2, pad_left=0, pad_right=3, pad_top=2, pad_bottom=0), "fp32", LARGE),
    ],
    ids=["ragged", "no-padding", "odd-and-no-padding", "groups-and-one-row", "4x4-no-padding", "4x4-groups"],
)
def test_it_gives_the_wheels_answer(network, precision, tile, monkeypatch):
    linked = checked(with_tile(tile, network, precision, monkeypatch), network)
    assert "gemm_winograd" in {dispatch.shader for dispatch in linked.schedule.dispatches}


def test_a_nan_spoils_only_the_windows_that_hold_it_in_its_own_sample(monkeypatch):
    network = convolution((16, 8, 10), 12)
    spoiled = network.feed["x"].copy()
    spoiled[5, 3, 4] = np.nan
    feeds = [{"x": spoiled}, network.feed]
    results = with_tile(SMALL, network, "fp32", monkeypatch).run_batch(feeds)
    for got, want in zip(results, network.load("cpu", "fp32").run_batch(feeds), strict=True):
        np.testing.assert_allclose(got["out"], want["out"], atol=1e-5)
    assert np.isnan(results[0]["out"]).sum() == 12 * 3 * 3


def test_in_patches_of_4x4_a_nan_stays_within_the_patches_that_read_it(monkeypatch):
    network = convolution((16, 10, 14), 12)
    network.feed["x"][5, 2, 4] = np.nan
    got = with_tile(LARGE, network, "fp32", monkeypatch).run(network.feed)["out"]
    want, spoiled = network.load("cpu", "fp32").run(network.feed)["out"], np.isnan(got)
    assert spoiled[np.isnan(want)].all()
    assert spoiled.sum() == spoiled[:, :4, :8].sum()
    np.testing.assert_allclose(got[~spoiled], want[~spoiled], atol=1e-5)


@pytest.mark.parametrize(
    ("target", "parameters", "chosen"),
    [
        ("desktop-fp32", {}, True),
        ("desktop-matrices", {}, False),
        ("desktop-fp32", {"stride_w": 2}, False),
        ("desktop-fp32", {"dilation_w": 2}, False),
        ("desktop-fp32", {"int8_scale_term": 1}, False),
    ],
    ids=str,
)
def test_it_takes_large_dense_float_windows_where_no_matrix_units_do(target, parameters, chosen):
    plan = scheduled(convolution((64, 96, 96), 64, **parameters), TARGETS[target])
    assert ("gemm_winograd" in {dispatch.shader for dispatch in plan.dispatches}) == chosen
