"""Pictures that are resized, padded and normalised on the device: the model is fed what the wheel would feed it."""

import ncnn
import numpy as np
import pytest

import ncnnpy
from ncnnpy import compat
from ncnnpy.compat import pixels
from tests.compat.test_mat import PIXEL_TYPES, picture

RGB, MEAN, NORM = 1, [104, 117, 123.5], [0.017, 1 / 255, 2]
FRAME = picture("RGB", 61, 47)
COPY = "7767517\n2 2\nInput in 0 1 in\nAbsVal abs 1 1 in out\n"


def open_net(param=COPY, **layers):
    net = compat.Net()
    net.opt.use_vulkan_compute, net.opt.use_fp16_storage = True, False
    for name, layer in layers.items():
        net.register_custom_layer(name, layer, lambda _: None)
    assert net.load_param_mem(param) == 0
    return net


@pytest.fixture(scope="module")
def net():
    return open_net()


@pytest.fixture(autouse=True)
def on_host(monkeypatch):
    """The sizes of the pictures that the host has resized."""
    monkeypatch.delenv("NCNNPY_DEVICE", raising=False)
    monkeypatch.delenv("NCNNPY_PRECISION", raising=False)
    sizes, planes = [], pixels.Resizing.planes
    monkeypatch.setattr(pixels.Resizing, "planes", lambda self: (sizes.append(self.size), planes(self))[1])
    return sizes


def extracted(net, mat, blob="out"):
    with net.create_extractor() as extractor:
        extractor.input("in", mat)
        code, result = extractor.extract(blob)
    assert code == 0
    return np.array(result)


def check(net, make, atol=0):
    """On the device, and on the host."""
    want = np.array(make(ncnn))
    np.testing.assert_allclose(extracted(net, make(compat)), np.abs(want), rtol=0, atol=atol)
    np.testing.assert_allclose(np.array(make(compat)), want, rtol=0, atol=atol)


def resized(module, frame=FRAME):
    return module.Mat.from_pixels_resize(frame, RGB, *frame.shape[1::-1], 20, 12)


@pytest.mark.parametrize("name", PIXEL_TYPES)
def test_every_pixel_type_agrees_to_the_bit(net, name, on_host):
    frame, kind = picture(name, 61, 47), int(getattr(ncnn.Mat.PixelType, name))
    check(net, lambda m: m.Mat.from_pixels_resize(frame, kind, 61, 47, 20, 12))
    check(net, lambda m: m.Mat.from_pixels_roi_resize(frame, kind, 61, 47, 5, 4, 9, 7, 20, 12))
    check(net, lambda m: m.Mat.from_pixels_roi(frame, kind, 61, 47, 5, 4, 20, 12))
    assert len(on_host) == (6 if name.endswith("A") else 3)


def test_pictures_of_any_size_share_a_plan(monkeypatch):
    net, plans, make = open_net(), [], ncnnpy.runtime.planner.Segment
    monkeypatch.setattr(ncnnpy.runtime.planner, "Segment", lambda *given: (plans.append(given), make(*given))[1])
    for size in [(2, 2), (20, 24), (20, 13), (640, 12), (1920, 1080), (33, 1001)]:
        check(net, lambda m, size=size: resized(m, picture("RGB", *size)))
    assert len(plans) == 1


@pytest.mark.parametrize(
    ("kind", "value", "waits"),
    [(0, 114.0, True), (0, 0, True), (1, 0, True), (2, 0, False), (0, 0.5, False), (0, -1, False), (0, 300, False)],
)
def test_a_border_and_then_normalising(net, kind, value, waits, on_host):
    def make(module):
        mat = module.copy_make_border(resized(module), 1, 2, 3, 0, kind, value)
        mat.substract_mean_normalize(MEAN, NORM)
        assert (mat.w, mat.h, mat.c, mat.dims, mat.elemsize, mat.empty()) == (23, 15, 3, 3, 4, False)
        return mat.clone()

    check(net, make, atol=1e-4)
    assert len(on_host) == (1 if waits else 2)


def test_steps_in_another_order(net):
    def make(module):
        mat = module.copy_make_border(resized(module), 1, 0, 0, 1, 0, 9.0)
        mat = module.copy_make_border(mat, 0, 1, 1, 0, 0, 7.0)
        mat.substract_mean_normalize(MEAN, [])
        return mat

    def normalised_first(module):
        (mat := resized(module)).substract_mean_normalize([], NORM)
        return module.copy_make_border(mat, 2, 0, 0, 0, 0, 5.0)

    def twice(module):
        (mat := resized(module)).substract_mean_normalize(MEAN, [])
        mat.substract_mean_normalize([], NORM)
        return mat

    for steps in (make, normalised_first, twice):
        check(net, steps, atol=1e-4)


def test_the_program_may_fill_its_buffer_again(net):
    frame = FRAME.copy()
    mats = [resized(compat, frame), compat.Mat.from_pixels(frame, RGB, 61, 47)]
    frame[...] = 0
    np.testing.assert_array_equal(extracted(net, mats[0]), np.array(resized(ncnn)))
    np.testing.assert_array_equal(np.array(mats[1]), FRAME.transpose(2, 0, 1))


def test_handles_share_later_changes_and_copies_do_not(net):
    levels, mat = np.array(resized(ncnn)), resized(compat)
    handle, clone, padded = compat.Mat(mat), mat.clone(), compat.copy_make_border(mat, 0, 0, 0, 0, 0, 0.0)
    extractor = net.create_extractor()
    extractor.input("in", mat)
    handle.substract_mean_normalize([], [2, 2, 2])
    mat.numpy()[0] = 1
    changed = np.concatenate([np.ones_like(levels[:1]), 2 * levels[1:]])
    for got, want in [(extractor.extract("out")[1], changed), (handle, changed), (clone, levels), (padded, levels)]:
        np.testing.assert_array_equal(np.array(got), want)


def test_the_input_can_be_extracted_and_read_by_a_programs_layer():
    class Double(compat.Layer):
        def load_param(self, pd):
            self.one_blob_only = True
            return 0

        def forward(self, bottom, top, opt):
            top.clone_from(compat.Mat(2 * np.array(bottom)))
            return 0

    lines = "Input in 0 1 in\nSplit split 1 2 in a b\nDouble double 1 1 a c\nBinaryOp add 2 1 b c out\n"
    net, levels = open_net(f"7767517\n4 5\n{lines}", Double=Double), np.array(resized(ncnn))
    np.testing.assert_array_equal(extracted(net, resized(compat)), 3 * levels)
    np.testing.assert_array_equal(extracted(net, resized(compat), "in"), levels)


def test_a_mean_for_each_picture_does_not_make_a_plan_for_each(on_host):
    net = open_net()
    for mean in range(7):
        (mat := resized(compat)).substract_mean_normalize([mean] * 3, [])
        np.testing.assert_array_equal(extracted(net, mat), np.abs(np.array(resized(ncnn)) - mean))
    assert len(on_host) == 3


def test_a_gray_picture_goes_where_a_matrix_is_wanted():
    net = open_net("7767517\n2 2\nInput in 0 1 in\nPooling1D pool 1 1 in out 0=0 1=1\n")
    gray = picture("GRAY", 5, 4)
    np.testing.assert_array_equal(extracted(net, compat.Mat.from_pixels(gray, 3, 5, 4)), gray[:, :, 0])
