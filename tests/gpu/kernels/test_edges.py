"""The kernels before and after a network, against the host's resizing and against NumPy."""

import numpy as np
import pytest

import ncnnpy
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph.compaction import Kept, rows_above
from ncnnpy.pictures.fitting import Framing, with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.raster import Raster, Shot, Viewport
from ncnnpy.runtime.feeds import Sampled, Step
from ncnnpy.settings.settings import Fit, Pixel, Size
from tests.gpu import hazards
from tests.tasks.made_up import noise

IDENTITY = b"7767517\n2 2\nInput in 0 1 in\nNoop out 1 1 in out\n"
SIZE = Size(37, 24)


@pytest.fixture(scope="module")
def net():
    return ncnnpy.load(IDENTITY, b"", device="vulkan", precision="fp32")


def levels(net, *shots):
    feeds = [{"in": Sampled(shot, (0.0,), (1.0,))} for shot in shots]
    return [result["out"].transpose(1, 2, 0) for result in net.run_batch(feeds)]


def on_the_host(framing, pixel):
    pixels = with_channels(framing.pixels(), pixel.channels)[:, :, :: -1 if pixel is Pixel.BGR else 1]
    return pixels / (257 if framing.picture.is_deep else 1)


@pytest.mark.parametrize("fit", Fit)
@pytest.mark.parametrize("own", [(24, 37), (1, 1), (7, 300), (13, 11), (333, 517), (1080, 1920)])
def test_each_fit_gives_the_hosts_pixels(net, fit, own):
    framing = Framing.of(Picture(noise(*own)), SIZE, fit)
    errors = np.abs(levels(net, framing.shot(Pixel.RGB))[0] - framing.pixels())
    assert errors.max() <= (0 if fit is Fit.LETTERBOX else 1)
    assert errors.mean() < 0.02


VIEWS = {
    "gray": noise(50, 61, 1),
    "alpha": noise(50, 61, 4),
    "gray and alpha": noise(50, 61, 2),
    "deep": noise(50, 61, 3, np.uint16),
    "deep gray": noise(50, 61, 1, np.uint16),
    "reversed": noise(50, 61)[::-1, ::-1, ::-1],
    "turned": noise(50, 61).swapaxes(0, 1),
    "planes": np.ascontiguousarray(noise(50, 61).transpose(2, 0, 1)).transpose(1, 2, 0),
    "window": noise(200, 200)[3:53, 5:66],
    "padded rows": noise(50, 64)[:, :61],
    "one row repeated": np.broadcast_to(noise(1, 61), (50, 61, 3)),
    "odd address": np.frombuffer(noise(50, 61, 7).tobytes(), np.uint16, 50 * 61 * 3, 1).reshape(50, 61, 3),
}


@pytest.mark.parametrize("pixel", Pixel)
@pytest.mark.parametrize("fit", [Fit.CROP, Fit.LETTERBOX])
def test_pictures_of_any_layout_share_a_batch(net, fit, pixel):
    framings = [Framing.of(Picture.of(view), SIZE, fit) for view in VIEWS.values()]
    found = levels(net, *(framing.shot(pixel) for framing in framings))
    for name, framing, pixels in zip(VIEWS, framings, found, strict=True):
        assert np.abs(pixels - on_the_host(framing, pixel)).max() <= 1, name


def test_subsampled_planes_go_through_their_matrix(net):
    luma, chroma = noise(9, 7, 1), noise(5, 4, 2)
    matrix = ((1, 0, 1.402, -179.456), (1, -0.344, -0.714, 135.424), (1, 1.772, 0, -226.816))
    whole = np.dstack([luma, chroma.repeat(2, 0).repeat(2, 1)[:9, :7], np.ones((9, 7))])
    [found] = levels(net, Shot(Raster((luma, chroma), matrix), Viewport((7, 9), (7, 9))))
    assert np.abs(found - (whole @ np.transpose(matrix)).clip(0, 255)).max() < 0.501


class Above(Step):
    blobs = ("out",)

    def lower(self, table):
        return rows_above(table, table[:, :1], 0.5)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("rows", [1, 255, 257, 40_000])
def test_rows_are_kept_in_order(device, rows):
    """Of a batch whose samples keep none, a few with a NaN among them, and all."""
    tables = np.random.default_rng(0).integers(0, 100, (3, rows, 3)).astype(np.float32)
    tables[:, :, 0] = [np.zeros(rows), tables[1, :, 0] > 96, np.ones(rows)]
    tables[1, -1, 0] = np.nan
    net, step = ncnnpy.load(IDENTITY, b"", device=device, precision="fp32"), Above()
    for table, result in zip(tables, net.run_batch([{"in": x} for x in tables], [step]), strict=True):
        kept = Kept.of(result[step])
        np.testing.assert_array_equal(kept.places, np.flatnonzero(table[:, 0] != 0))
        np.testing.assert_array_equal(kept.rows, table[kept.places])


def test_both_ends_are_free_of_hazards(net):
    class Levels(Above):
        def lower(self, planes):
            return super().lower(planes.reshape(3, -1).transpose(1, 0))

    feed = {"in": Sampled(Framing.of(Picture(noise(9, 9)), SIZE, Fit.CROP).shot(Pixel.RGB), (0.0,), (1.0,))}
    plan = net._engine.segment(feed, ["out", Levels()]).program.linked.schedule
    assert {"sample", "compact"} <= {dispatch.shader for dispatch in plan.dispatches}
    hazards.check(plan, Target(net._engine.planner.backend.target.limits))
