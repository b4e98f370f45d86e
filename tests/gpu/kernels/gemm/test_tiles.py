"""The ways in which a GPU's threads share work. A software device is never given them, so here it is made to."""

from dataclasses import replace

import pytest

from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm import product
from tests.gpu.test_limits import checked, with_limits
from tests.wheel import Network, line, seeded, uniform


def gated_convolution():
    """Ragged in its rows, its columns and its channels, with a gate on the way in and a residual on the way out."""
    rng = seeded("tiles")
    filters = {"num_output": 37, "kernel_w": 3, "pad_left": 1, "bias_term": 1, "weight_data_size": 37 * 9 * 43}
    lines = [
        line("BinaryOp", "x gate", "gated", op_type=2),
        line("Convolution", "gated", "filtered", **filters),
        line("BinaryOp", "filtered residual", "out", op_type=0),
    ]
    shapes = {"x": (43, 5, 7), "gate": (43,), "residual": (37, 5, 7)}
    return Network(lines, {blob: uniform(rng, shape) for blob, shape in shapes.items()})


@pytest.mark.parametrize(
    ("precision", "tile", "shader"),
    [
        ("fp32", Tile("tiled", 2, 1, 1, 8, 32, 0), "gemm_tiled"),
        ("fp32", Tile("staged", 4, 1, 16, 8, 1, 2), "gemm_staged"),
        ("fp16-storage", Tile("staged", 4, 1, 8, 4, 4, 2), "gemm_staged"),
        ("fp16", Tile("matrix", 2, 2, 2, 1, 2, 2), "gemm_matrix"),
        ("fp16", Tile("matrix", 1, 1, 1, 1, 16, 1), "gemm_matrix"),
    ],
    ids=str,
)
def test_a_tile_gives_the_wheels_answer(precision, tile, shader, monkeypatch):
    monkeypatch.setattr(product, "choose_tile", lambda problem, target: tile)
    network = gated_convolution()
    # So little shared memory that split sums are added up in several rounds.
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
