import numpy as np
import pytest

from ncnnpy.errors import ModelError, ShapeError
from tests.wheel import Network, assert_close, draw, line, seeded, uniform

CPU = ("cpu", "fp32")


def grid_sample(axes, seed, reach=1.4, **given):
    rng = seeded("grid", axes, seed, given)
    params = draw("GridSample", rng, **given)
    size, shortest = tuple(rng.integers(3, 8, axes)), 1
    if params["padding_mode"] == 3 and params["align_corner"]:
        # Where one mirroring is not enough, the wheel's vector loop reads zero and its scalar loop the border.
        reach, shortest = min(reach, 1.4), 3
    grid = uniform(rng, (axes, *size) if params["permute_fusion"] else (*size, axes), -reach, reach)
    feed = {"x": uniform(rng, rng.integers(shortest, 10, axes + 1)), "grid": grid}
    return Network([line("GridSample", "x grid", "out", **params)], feed)


def deformable(seed):
    rng = seeded("deformable", seed)
    channels, outputs = rng.integers(1, 10, 2)
    size, kernel = rng.integers(7, 12, 2), rng.integers(1, 4, 2)
    dilation, stride, pads = rng.integers(1, 3, 2), rng.integers(1, 4, 2), rng.integers(0, 3, (2, 2))
    names = "kernel_h kernel_w dilation_h dilation_w stride_h stride_w pad_top pad_bottom pad_left pad_right"
    params = draw(
        "DeformableConv2D",
        rng,
        num_output=outputs,
        weight_data_size=outputs * channels * kernel.prod(),
        activation_params=(0.2, 0.6),
        **dict(zip(names.split(), [*kernel, *dilation, *stride, *pads.flat], strict=True)),
    )
    result = (size + pads.sum(1) - (kernel - 1) * dilation - 1) // stride + 1
    feed = {"x": uniform(rng, (channels, *size)), "offset": uniform(rng, (2 * kernel.prod(), *result), -3, 3)}
    if seed % 2:
        feed["mask"] = uniform(rng, (kernel.prod(), *result))
    return Network([line("DeformableConv2D", " ".join(feed), "out", **params)], feed)


def warp(shape):
    rng = seeded("warp", shape)
    feed = {"x": uniform(rng, shape), "flow": uniform(rng, (2, *shape[1:]), -4, 4)}
    return Network([line("rife.Warp", "x flow", "out")], feed)


MODES = [(axes, kind, padding) for axes in (2, 3) for kind in (1, 2, 3)[: 5 - axes] for padding in (1, 2, 3)]


@pytest.mark.parametrize(("axes", "sample_type", "padding_mode"), MODES)
def test_grid_sample(target, axes, sample_type, padding_mode):
    grid_sample(axes, 0, sample_type=sample_type, padding_mode=padding_mode).check(target)


@pytest.mark.parametrize(("axes", "sample_type", "padding_mode"), MODES)
def test_grid_sample_sweep(axes, sample_type, padding_mode):
    for seed in range(12):
        grid_sample(axes, seed, 1 + seed / 2, sample_type=sample_type, padding_mode=padding_mode).check(CPU)


@pytest.mark.parametrize("seed", range(6))
def test_deformable_convolution(target, seed):
    deformable(seed).check(target)


def test_deformable_convolution_sweep():
    for seed in range(6, 50):
        deformable(seed).check(CPU)


@pytest.mark.parametrize("shape", [(3, 6, 9), (8, 1, 5), (1, 70, 50)])
def test_warp(target, shape):
    network = warp(shape)
    x, flow = network.feed.values()
    _, h, w = shape
    rows, columns = np.indices((h, w))
    down = np.maximum(1 - np.abs((rows + flow[1]).clip(0, h - 1)[..., None] - np.arange(h)), 0)
    across = np.maximum(1 - np.abs((columns + flow[0]).clip(0, w - 1)[..., None] - np.arange(w)), 0)
    network.check(target, {"out": np.einsum("cij,yxi,yxj->cyx", x, down, across, optimize=True)})


@pytest.mark.parametrize("network", [grid_sample(3, 1, sample_type=1), deformable(1), warp((3, 6, 9))])
def test_each_sample_of_a_batch_has_its_own_positions(target, network):
    feeds = [{blob: array * factor for blob, array in network.feed.items()} for factor in (1, -0.5, 2)]
    alone = network.load()
    for feed, result in zip(feeds, network.load(*target).run_batch(feeds), strict=True):
        assert_close(result["out"], alone.run(feed)["out"], target[1])


CONVOLUTION = {"num_output": 2, "kernel_w": 3, "weight_data_size": 36}


@pytest.mark.parametrize(
    ("kind", "params", "shapes", "message"),
    [
        ("GridSample", {}, [(2, 4, 4), (5, 5, 3)], "2 coordinates, not 3"),
        ("GridSample", {}, [(2, 4, 4), (5, 2)], "3 axes"),
        ("GridSample", {"sample_type": 3}, [(2, 4, 4, 4), (5, 5, 5, 3)], "not a volume"),
        ("rife.Warp", {}, [(2, 4, 4), (2, 4, 5)], "flow must have"),
        ("DeformableConv2D", CONVOLUTION, [(3, 4, 4), (18, 2, 2)], "2 channels, not 3"),
        ("DeformableConv2D", CONVOLUTION, [(2, 2, 4), (18, 2, 2)], "too small"),
        ("DeformableConv2D", CONVOLUTION | {"pad_left": 10**9}, [(2, 4, 4), (18, 2, 2)], "offsets must have"),
        ("DeformableConv2D", CONVOLUTION, [(2, 4, 4), (18, 2, 2), (9, 1, 1)], "mask must have"),
    ],
)
def test_shapes_that_do_not_fit(kind, params, shapes, message):
    feed = {f"in{i}": np.zeros(shape) for i, shape in enumerate(shapes)}
    with pytest.raises(ShapeError, match=message):
        Network([line(kind, " ".join(feed), "out", **params)], feed).load().run(feed)


def test_weights_that_do_not_fit_the_kernel():
    lines = [line("DeformableConv2D", "x x", "out", **CONVOLUTION | {"weight_data_size": 35})]
    with pytest.raises(ModelError, match="do not divide"):
        Network(lines, {"x": np.zeros(1)}).load()
