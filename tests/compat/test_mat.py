"""Mats and their functions: the same calls on the wheel and on compat give the same answers."""

import ncnn
import numpy as np
import pytest

from ncnnpy import compat
from tests.wheel import seeded, uniform

SHAPES = [(7,), (3, 5), (2, 3, 5), (2, 3, 3, 5)]
PIXEL_TYPES = [name for name in ncnn.Mat.PixelType.__members__ if "CONVERT" not in name and "MASK" not in name]


def describe(mat):
    return mat.dims, mat.w, mat.h, mat.d, mat.c, mat.n, mat.elemsize, mat.empty()


def agree(call, **tolerance):
    ours, theirs = call(compat), call(ncnn)
    assert describe(ours) == describe(theirs)
    np.testing.assert_allclose(np.array(ours), np.array(theirs), **({"rtol": 0} | tolerance))
    return ours, theirs


def picture(name, w, h):
    source = name.removeprefix("PIXEL_").partition("2")[0]
    return seeded(name).integers(0, 256, (h, w, 1 if source == "GRAY" else len(source)), np.uint8)


@pytest.mark.parametrize("name", PIXEL_TYPES)
def test_pixels_agree_to_the_bit(name):
    pixels, kind = picture(name, 37, 23), int(getattr(ncnn.Mat.PixelType, name))
    stride = pixels.strides[0]
    assert getattr(compat.Mat.PixelType, name) == kind
    agree(lambda m: m.Mat.from_pixels(pixels, kind, 37, 23))
    agree(lambda m: m.Mat.from_pixels(pixels, kind, 30, 23, stride=stride))
    agree(lambda m: m.Mat.from_pixels(pixels[2:, 3:], kind, 34, 21, stride, None))
    agree(lambda m: m.Mat.from_pixels_roi(pixels.tobytes(), kind, 37, 23, 5, 4, 20, 11))
    agree(lambda m: m.Mat.from_pixels_roi_resize(pixels, kind, 30, 23, stride, 5, 4, 20, 11, 33, 7))
    for w, h in [(37, 23), (37, 9), (1, 1), *seeded(name, "sizes").integers(2, 300, (6, 2)).tolist()]:
        agree(lambda m, w=w, h=h: m.Mat.from_pixels_resize(pixels, kind, 37, 23, target_width=w, target_height=h))


def test_a_single_pixel_is_resized():
    mat = compat.Mat.from_pixels_resize(np.uint8([[9]]), compat.Mat.PixelType.PIXEL_GRAY, 1, 1, 3, 2)
    assert mat.numpy().tolist() == [[[9] * 3] * 2]


@pytest.mark.parametrize(
    ("pixels", "arguments", "cause"),
    [
        (np.zeros((4, 4, 3), np.float32), (1, 4, 4, 0, 0, 4, 4), "must be bytes"),
        (np.zeros((4, 4), np.uint8), (1, 4, 4, 0, 0, 4, 4), "do not hold 4x4 pixels of 3"),
        (np.zeros((4, 4, 3), np.uint8), (1, 4, 4, 2, 0, 3, 4), "not inside"),
        (np.zeros((4, 4, 3), np.uint8), (9, 4, 4, 0, 0, 4, 4), "not a pixel type"),
    ],
)
def test_bad_pixels_give_an_empty_mat_and_the_cause(pixels, arguments, cause, capsys):
    assert compat.Mat.from_pixels_roi(pixels, *arguments).empty()
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("mean", [[], [104.0, 117.3, 0.0]])
@pytest.mark.parametrize("norm", [[], [1 / 255, 0.017, 1.0]])
def test_normalising(mean, norm):
    def call(module):
        mat = module.Mat.from_pixels(picture("RGB", 32, 16), 1, 32, 16)
        mat.substract_mean_normalize(mean, norm)
        return mat

    agree(call, atol=2.4e-7)  # one rounding: the wheel fuses the multiply and the add only on CPUs that can


@pytest.mark.parametrize("shape", SHAPES)
def test_sizes_and_flat_indices(shape):
    array = uniform(seeded(shape), shape)
    for make in (lambda m: m.Mat(array), lambda m: m.Mat(array).clone()):
        ours, theirs = agree(make)
        places = range(ours.w * ours.h * ours.d)
        values = [[mat[c * mat.cstep + i] for c in range(mat.c) for i in places] for mat in (ours, theirs)]
        assert values[0] == values[1] == array.ravel().tolist()
    ours, theirs = compat.Mat(*shape), ncnn.Mat(*shape)
    assert (describe(ours), ours.cstep, ours.total()) == (describe(theirs), theirs.cstep, theirs.total())
    assert describe(compat.Mat()) == describe(ncnn.Mat())


@pytest.mark.parametrize(
    "view",
    [
        lambda mat: mat.channel(1),
        lambda mat: mat.channel_range(1, 1),
        lambda mat: mat.channel(1).depth(2),
        lambda mat: mat.channel(1).depth(2).row_range(1, 2),
        lambda mat: mat.channel(0).depth_range(1, 2),
        lambda mat: mat.range(2, 3),
    ],
)
def test_views_share_memory(view):
    array = uniform(seeded("views"), (2, 3, 4, 5))
    ours, _ = agree(lambda m: view(m.Mat(array)))
    ours.fill(9)
    assert (array == 9).sum() == ours.numpy().size


def test_the_buffer_protocol():
    array = uniform(seeded("buffer"), (2, 3, 5))
    mat = compat.Mat(array)
    assert (memoryview(mat).shape, memoryview(mat).format) == ((2, 3, 5), "f")
    assert bytes(mat) == array.tobytes()
    assert np.shares_memory(np.frombuffer(mat, np.float32), array)
    assert not np.shares_memory(np.array(mat), array)
    assert mat.channel(1).row(2).tolist() == array[1, 2].tolist()
    kept = memoryview(mat := mat.clone())
    mat.release()
    assert kept.tolist() == array.tolist()


def test_strides_and_doubles_are_read_rightly():
    array = np.arange(24.0).reshape(2, 3, 4)
    for source in (array, array.astype(np.float32).T):
        np.testing.assert_array_equal(np.array(compat.Mat(source)), source)


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_batch_index(axis):
    array = uniform(seeded("batch"), (2, 3, 4, 5))
    ours, theirs = agree(lambda m: m.Mat(array, batch_index=axis).clone())
    np.testing.assert_array_equal(ours.numpy(batch_index=1), theirs.numpy(batch_index=1))


def test_a_reshape_to_another_size_gives_an_empty_mat(capsys):
    assert compat.Mat(2, 3).reshape(5).empty()
    assert "cannot be reshaped" in capsys.readouterr().err


@pytest.mark.parametrize("shape", SHAPES[1:3])
def test_borders(shape):
    array = uniform(seeded(shape), shape)
    for kind in (0, 1):
        agree(lambda m, kind=kind: m.copy_make_border(m.Mat(array).clone(), 1, 2, 3, 0, kind, 114.0))
    agree(lambda m: m.copy_cut_border(m.Mat(array).clone(), 1, 0, 2, 1))
    compat.copy_make_border(compat.Mat(array), dst := compat.Mat(), 0, 1, 0, 0, compat.BorderType.BORDER_CONSTANT, 7)
    assert (dst.numpy()[..., -1, :] == 7).all()


@pytest.mark.parametrize("name", ["resize_nearest", "resize_bilinear", "resize_bicubic"])
def test_resizing(name):
    array = uniform(seeded(name), (3, 8, 6))
    agree(lambda m: getattr(m, name)(m.Mat(array), 11, 5), atol=1e-5)
