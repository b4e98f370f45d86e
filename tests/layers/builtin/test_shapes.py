"""The layers that move values without computing, against the wheel."""

import math

import numpy as np
import pytest

from ncnnpy.errors import ModelError, ShapeError
from ncnnpy.layers.common.axes import NAMES
from tests.layers.builtin.sweeps import (
    CPU,
    RANKS,
    check_batch,
    on_shapes,
    one_layer,
    run,
    some_axes,
    some_axis,
    some_shape,
)
from tests.wheel import Network, draw, line, seeded, uniform


def by_name(pattern, values):
    return {pattern.format(axis): int(value) for axis, value in zip(NAMES[len(values)], values, strict=True)}


def concat(rng, shape):
    axis = some_axis(rng, len(shape))
    shapes = np.tile(shape, (3, 1))
    shapes[:, axis] = rng.integers(1, 6, 3)
    return on_shapes("Concat", rng, *shapes, axis=axis)


def slice_by_lengths(rng, shape):
    axis, slices = some_axis(rng, len(shape)), [*rng.choice([1, -233], 2), -233]
    return on_shapes("Slice", rng, np.add(shape, 2), outputs=("a", "b", "c"), axis=axis, slices=slices)


def slice_by_indices(rng, shape):
    axis = some_axis(rng, len(shape))
    return on_shapes("Slice", rng, np.add(shape, 3), outputs=("a", "b", "c"), axis=axis, indices=(1, -2))


def crop_by_margins(rng, shape):
    before, after = rng.integers(0, 3, (2, len(shape)))
    sizes = by_name("out{}", rng.choice([-233, 2, 99], len(shape)))
    margins = by_name("{}offset", before) | by_name("{}offset2", after)
    return on_shapes("Crop", rng, shape + before + after, **margins, **sizes)


def crop_by_lists(rng, shape):
    axes = some_axes(rng, len(shape))
    starts, ends = rng.choice([-233, 0, 1, -3], len(axes)), rng.choice([-233, 0, -1, 2**31 - 1], len(axes))
    return on_shapes("Crop", rng, np.add(shape, 2), starts=starts, ends=ends, axes=axes)


def crop_by_expressions(rng, shape):
    expressions = {"starts_expr": "//(1w,2)", "ends_expr": "-(0w,1)", "axes_expr": "-1"}
    return on_shapes("Crop", rng, (*shape[1:], 9), (4,), **expressions)


def crop_by_reference(rng, shape):
    offsets = rng.integers(0, 3, len(shape))
    return on_shapes("Crop", rng, shape + offsets + 1, shape, **by_name("{}offset", offsets))


def copy_to(rng, shape):
    before, after = rng.integers(0, 3, (2, len(shape)))
    corner = by_name("{}offset", before) if rng.integers(2) else {"starts": -(shape + after)}
    return on_shapes("CopyTo", rng, shape + before + after, shape, **corner)


def padding(rng, shape, **given):
    sides = {side: int(rng.integers(min(shape))) for side in ("top", "bottom", "left", "right", "front", "behind")}
    return on_shapes("Padding", rng, shape, **draw("Padding", rng, value=0.5, **sides | given))


def padding_per_channel(rng, shape):
    channels = shape[0] + (3 if len(shape) == 3 else 0)
    return padding(rng, shape, pad_type=0, front=1, behind=2, per_channel_pad_data_size=channels)


def reshape(rng, shape):
    wanted = list(rng.permutation(shape))
    wanted[rng.integers(len(shape))] = -1
    return on_shapes("Reshape", rng, shape, **by_name("{}", wanted))


def reshape_keeping_a_length(rng, shape):
    return on_shapes("Reshape", rng, shape, w=0, h=-1)


def reshape_by_expression(rng, shape):
    return on_shapes("Reshape", rng, shape, shape[::-1], shape_expr="1w,1,-1")


def squeeze(rng, shape):
    axes = some_axes(rng, len(shape)) if rng.integers(2) else ()
    return on_shapes(
        "Squeeze", rng, np.where(rng.integers(0, 2, len(shape)), shape, 1), **draw("Squeeze", rng, axes=axes)
    )


def expand_dims(rng, shape):
    return on_shapes("ExpandDims", rng, shape, axes=rng.integers(-3, 4, rng.integers(1, 3)))


def flatten(rng, shape):
    return on_shapes("Flatten", rng, shape)


def permute(rng, shape):
    return on_shapes("Permute", rng, shape, order_type=rng.integers(math.factorial(len(shape))))


def flip(rng, shape):
    return on_shapes("Flip", rng, shape, axes=some_axes(rng, len(shape)))


def tile(rng, shape):
    repeats = rng.integers(1, 4, rng.integers(5))
    return on_shapes("Tile", rng, shape, axis=rng.integers(len(shape)), tiles=3, repeats=repeats)


def shuffle_channel(rng, shape):
    group = int(rng.integers(2, 4)) if len(shape) > 2 else 1
    return on_shapes("ShuffleChannel", rng, (shape[0] * group, *shape[1:]), **draw("ShuffleChannel", rng, group=group))


def pixel_shuffle(rng, shape):
    side = len(shape)
    params = draw("PixelShuffle", rng, upscale_factor=side)
    return on_shapes("PixelShuffle", rng, (shape[0] * side**2, *some_shape(rng, 2)), **params)


def reorg(rng, shape):
    return on_shapes("Reorg", rng, (shape[0], *some_shape(rng, 2, 4, 9)), **draw("Reorg", rng, stride=len(shape)))


def diag(rng, shape):
    shape = shape[:2]
    return on_shapes("Diag", rng, shape, diagonal=rng.integers(1 - shape[0], shape[-1]))


def memory_data(rng, shape):
    constant = line("MemoryData", "", "data", **draw("MemoryData", rng, **by_name("{}", shape)))
    copies = [line("DeepCopy", "data", "copy"), line("Packing", "x", "packed")]
    return Network([constant, *copies, line("Concat", "copy packed", "out")], {"x": uniform(rng, shape)})


MAKERS = [
    *(concat, slice_by_lengths, slice_by_indices, copy_to, padding, padding_per_channel, diag, memory_data),
    *(crop_by_margins, crop_by_lists, crop_by_expressions, crop_by_reference),
    *(reshape, reshape_keeping_a_length, reshape_by_expression, squeeze, expand_dims, flatten),
    *(permute, flip, tile, shuffle_channel, pixel_shuffle, reorg),
]


def made(maker, rank, seed):
    rng = seeded(maker.__name__, rank, seed)
    return maker(rng, some_shape(rng, rank))


@pytest.mark.parametrize("maker", MAKERS)
def test_on_each_target(maker, target):
    made(maker, 3, "target").check(target)
    check_batch(made(maker, (1, 2, 4)[MAKERS.index(maker) % 3], "batch"), target)


@pytest.mark.parametrize("maker", MAKERS)
def test_sweep(maker):
    for rank in RANKS:
        check_batch(made(maker, rank, "batch"))
        for seed in range(8):
            made(maker, rank, seed).check(CPU)


@pytest.mark.parametrize("pad_type", [1, 2])
def test_borders_from_inside_a_picture(pad_type, target):
    padding(seeded(pad_type), (5, 4, 6), pad_type=pad_type, top=3, left=2, front=1).check(target)


def test_focus(target):
    x = uniform(seeded(), (3, 6, 8))
    want = np.concatenate([x[:, ::2, ::2], x[:, 1::2, ::2], x[:, ::2, 1::2], x[:, 1::2, 1::2]])
    one_layer("YoloV5Focus", x).check(target, {"out": want})


def test_slices_may_leave_the_end_of_the_axis():
    """The wheel loses its place in the rows here."""
    x = uniform(seeded(), (2, 4, 5))
    one_layer("Slice", x, outputs=("a", "b"), axis=2, slices=(1, 2)).check(CPU, {"a": x[..., :1], "b": x[..., 1:3]})


def test_a_patch_that_runs_past_the_right_edge():
    on_shapes("CopyTo", seeded(), (2, 6, 5), (3, 4), woffset=3, hoffset=1).check(CPU)


@pytest.mark.parametrize("rank", RANKS)
def test_only_a_crop_by_values_is_on_the_host(rank, target):
    region = np.int32([1, 2, 0, 1, 3, 2, 4, 2] if rank == 4 else [1, 2, 0, 3, 2, 4])
    network = one_layer("Crop", uniform(seeded(rank), (5,) * rank), region, woffset=-233)
    network.check(target)
    assert network.load().plan(network.feed).host_layers == ("crop_out",)
    by_shape = made(crop_by_reference, rank, 0)
    assert not by_shape.load().plan(by_shape.feed).host_layers


@pytest.mark.parametrize("made_at", [0, 1, -1])
@pytest.mark.parametrize("folded_at", [0, 2])
def test_reshape_makes_and_folds_a_batch(made_at, folded_at, target):
    lines = [
        line("Reshape", "x", "batch", w=5, h=-1, c=3, output_batch_axis=made_at),
        line("Softmax", "batch", "y"),
        line("Reshape", "y", "out", shape_expr="0n,-1", input_batch_axis=folded_at),
    ]
    check_batch(Network(lines, {"x": uniform(seeded(), (6, 10))}), target)


def test_folding_the_batch_never_mixes_feeds():
    check_batch(on_shapes("Reshape", seeded(), (4, 6), w=3, h=-1, input_batch_axis=0))


@pytest.mark.parametrize(
    ("kind", "shapes", "params", "error", "message"),
    [
        ("Reshape", [(3, 5)], {"w": 4, "h": 4}, ShapeError, "fixed at one input size by its Reshapes"),
        ("Reshape", [(3, 5)], {"w": 4, "h": -1}, ShapeError, "fixed at one input size by its Reshapes"),
        ("Reshape", [(3, 5)], {"w": -1, "h": -1}, ShapeError, "not a shape"),
        ("Reshape", [(3, 5)], {}, ModelError, "no shape"),
        ("Reshape", [(3, 5)], {"w": 15, "permute": True}, ModelError, "convert the model again"),
        ("Reshape", [(3, 5)], {"shape_expr": "+(0w)"}, ModelError, "lacks an argument"),
        ("Reshape", [(3, 5)], {"shape_expr": "1,1,1,3,5"}, ShapeError, "5 axes"),
        ("Reshape", [(3, 5)], {"w": 15, "output_batch_axis": 0}, ShapeError, "0 axes"),
        ("Reshape", [(3, 5)], {"w": 15, "input_batch_axis": 7}, ShapeError, "no axis 7"),
        ("Concat", [(3, 5), (3, 4)], {}, ShapeError, "cannot be joined"),
        ("Slice", [(3, 5)], {"slices": [4]}, ShapeError, "cannot be cut"),
        ("Slice", [(3, 5)], {}, ModelError, "too few"),
        ("Crop", [(3, 5)], {}, ModelError, "no size"),
        ("Crop", [(3, 5), (4, 5)], {}, ShapeError, "no region"),
        ("Crop", [(3, 5), (2,)], {"woffset": -233}, ShapeError, "offsets and then the sizes"),
        ("Crop", [(3, 5)], {"starts": [1], "ends": [2], "axes": [0, 1]}, ShapeError, "too few"),
        ("CopyTo", [(3, 5), (2, 2)], {"hoffset": 2}, ShapeError, "no region"),
        ("Permute", [(3, 5)], {"order_type": 2}, ShapeError, "more than 2 axes"),
        ("Tile", [(3, 5)], {"tiles": 2**31 - 1}, ShapeError, "too large"),
        ("Tile", [(3, 5)], {"repeats": [2, 0]}, ModelError, "positive"),
        ("Padding", [(3, 5)], {"left": 2**31 - 1}, ShapeError, "too large"),
        ("Padding", [(3, 5)], {"top": 3, "pad_type": 2}, ShapeError, "too short to mirror"),
        ("Diag", [(3,)], {"diagonal": 2**31 - 1}, ShapeError, "too large"),
        ("Diag", [(3, 5)], {"diagonal": 5}, ShapeError, "no diagonal"),
        ("ShuffleChannel", [(5, 2, 2)], {"group": 2}, ShapeError, "do not divide"),
        ("PixelShuffle", [(5, 2, 2)], {"upscale_factor": 2}, ShapeError, "do not divide"),
        ("Reorg", [(5, 2, 2)], {"stride": 3}, ShapeError, "too small"),
    ],
)
def test_refusals(kind, shapes, params, error, message):
    with pytest.raises(error, match=message):
        run(on_shapes(kind, seeded(), *shapes, **params))
