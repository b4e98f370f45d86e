"""The ways in which a GPU's threads share work. A software device is never given them, so here it is made to."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm import product
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from tests.gpu.kernels.gemm.test_separable import separable
from tests.gpu.kernels.gemm.test_stem import stem
from tests.gpu.scheduling import with_tile
from tests.gpu.test_limits import checked, with_limits
from tests.graph.random_graphs import Sketch
from tests.wheel import Network, line, seeded, uniform


def gated_convolution(channels=43, columns=37, size=(5, 7)):
    """Ragged in its rows, its columns and its channels, with a gate on the way in and a residual on the way out."""
    rng = seeded("tiles")
    filters = {
        "num_output": columns,
        "kernel_w": 3,
        "pad_left": 1,
        "bias_term": 1,
        "weight_data_size": columns * 9 * channels,
    }
    lines = [
        line("BinaryOp", "x gate", "gated", op_type=2),
        line("Convolution", "gated", "filtered", **filters),
        line("BinaryOp", "filtered residual", "out", op_type=0),
    ]
    shapes = {"x": (channels, *size), "gate": (channels,), "residual": (columns, *size)}
    return Network(lines, {blob: uniform(rng, shape) for blob, shape in shapes.items()})


@cache
def for_every_tile(family):
    """With more than one workgroup down and across, and more than one step, for all but the largest tiles."""
    if family.startswith("separable"):
        return separable(141, uniform(seeded(family), (141, 9, 15)), kernel_w=3, pad_left=1, bias_term=1)
    if family == "stem":
        return stem((3, 19, 23), 69, kernel_w=5, kernel_h=7, stride_w=2, pad_left=2)
    return gated_convolution(261 if family.startswith(("tiled", "staged")) else 75, 69, (9, 15))


@pytest.mark.parametrize(
    "tile", [Tile(name, *numbers) for name, x in FAMILIES.items() for numbers in x.tiles], ids="{0.family}-{0}".format
)
def test_every_shipped_tile_gives_the_wheels_answer(tile):
    family, network = FAMILIES[tile.family], for_every_tile(tile.family)
    net = network.load("vulkan", "fp16" if family.uses_matrices or family.packed else "fp32")
    backend = net._engine.planner.backend
    if family.packed:
        backend.target = replace(backend.target, fragments=None, matrix_shape=None)
    if not family.round_cells(tile, family.workgroup(tile, backend.target), backend.target.limits.shared_bytes):
        pytest.skip("the device has too little shared memory for this tile")
    if tile.family == "separable-staged":
        backend.target = replace(backend.target, limits=replace(backend.target.limits, software=False))
    backend.target = with_tile(network, backend.target, tile)
    (dispatch,) = (d for d in checked(net, network).schedule.dispatches if d.problem)
    assert (dispatch.family, dispatch.note.split()[-1]) == (tile.family, str(tile))


@pytest.mark.parametrize("window", [{"stride": 2}, {"stride": 2, "pad": 0}, {"pad": 0}, {"pad": 3}], ids=str)
def test_the_tall_form_with_strides_and_other_borders(window):
    s = Sketch("tall")
    s.conv(s.input(19, 13, 6), 21, 3, **window)
    network = s.network()
    net = network.load("vulkan", "fp16")
    backend = net._engine.planner.backend
    backend.target = with_tile(network, backend.target, Tile("matrix-tall", 4, 1, 2, 1, 2, 1))
    assert [x.family for x in checked(net, network).schedule.dispatches if x.problem] == ["matrix-tall"]


@pytest.mark.parametrize(
    ("precision", "tile", "shader"),
    [
        ("fp32", Tile("tiled", 2, 1, 1, 8, 32, 0), "gemm_tiled"),
        ("fp16-storage", Tile("staged", 4, 1, 8, 4, 4, 2), "gemm_staged"),
        ("fp16", Tile("matrix", 4, 2, 2, 1, 2, 2), "gemm_matrix"),
        ("fp16", Tile("matrix", 2, 1, 1, 1, 16, 1), "gemm_matrix"),
    ],
    ids=str,
)
def test_split_sums_are_added_in_several_rounds(precision, tile, shader, monkeypatch):
    monkeypatch.setattr(product, "choose_tile", lambda problem, target: tile)
    network = gated_convolution()
    net = with_limits(network, precision, shared_bytes=8300 if shader == "gemm_matrix" else 12000)
    (dispatch,) = (d for d in checked(net, network).schedule.dispatches if d.problem)
    assert (dispatch.shader, dispatch.gate is not None) == (shader, True)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (line("Softmax", "x", "out", axis=1, fixbug0=1), (3, 1001)),
        (line("LayerNorm", "x", "out", affine_size=77), (5, 77)),
        (line("Pooling", "x", "out", pooling_type=1, global_pooling=1), (6, 70, 61)),
        (line("InstanceNorm", "x", "out", channels=2), (2, 131, 127)),
    ],
    ids=["softmax", "layer-norm", "mean", "two-stages"],
)
def test_threads_share_a_row(layer, shape):
    network = Network([layer], {"x": uniform(seeded(shape), shape)})
    net = network.load("vulkan", "fp32")
    target = net._engine.planner.backend.target
    net._engine.planner.backend.target = replace(target, limits=replace(target.limits, software=False, cores=64))
    rows = [d for d in checked(net, network).schedule.dispatches if d.shader == "reduce"]
    assert any(" 1 lanes" not in dispatch.note for dispatch in rows)


def test_a_norm_in_two_stages_keeps_a_small_spread_about_a_large_mean():
    x = uniform(seeded(), (2, 131, 127)) + np.linspace(999, 1001, 131, dtype=np.float32)[:, None]
    network = Network([line("InstanceNorm", "x", "out", channels=2, affine=0, eps=0.0)], {"x": x})
    centred = x - x.mean((1, 2), np.float64, keepdims=True)
    got = network.load("vulkan", "fp32").run(network.feed)["out"]
    np.testing.assert_allclose(got, centred / centred.std((1, 2), keepdims=True), atol=1e-3)
