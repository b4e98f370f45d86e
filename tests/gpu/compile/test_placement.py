"""Joins, cuts and other views cost no copy, and independent branches share their barriers."""

import pytest

from ncnnpy.gpu.ir.layout import Place
from tests.gpu.scheduling import TARGETS, scheduled
from tests.graph.random_graphs import Sketch


def inception(s, x):
    return s.concat(s.conv(x, 8), s.conv(x, 16, 3), s.conv(x, 16, 3, group=16))


def nested_concats(s, x):
    return s.concat(s.concat(s.conv(x, 8), s.conv(x, 8)), s.conv(x, 8))


def concat_of_rows(s, x):
    return s.concat(s.conv(x, 8), s.conv(x, 8), axis=1)


def slices(s, x):
    first, second = s.slice(x, 8, 8)
    return s.add("BinaryOp", s.conv(first, 8), s.conv(second, 8, 3))


def crop(s, x):
    return s.add("Crop", x, shape=(16, 6, 8), starts=[1], ends=[7], axes=[1])


def dense_block(s, x):
    parts = [x, s.conv(x, 8, 3)]
    for _ in range(3):
        parts.append(s.conv(s.concat(*parts), 8, 3))
    return s.concat(*parts)


def chained_dense_block(s, x):
    for _ in range(4):
        x = s.concat(x, s.conv(x, 8, 3))
    return x


def split_and_rejoined(s, x):
    kept, changed = s.slice(x, 8, 8)
    return s.concat(kept, changed, s.add("BinaryOp", s.conv(changed, 8, 3), changed))


def between_convolutions(block, target):
    s = Sketch()
    s.conv(block(s, s.conv(s.input(8, 8, 8), 16)), 8)
    return scheduled(s.network(), target)


def copies(plan):
    """Those within the device, leaving out the upload and the download."""
    plain = [x for x in plan.dispatches if x.shader == "map" and x.epilogue == 0]
    return [x.layers for x in plain if x.result.storage.place is x.operands[0].storage.place is Place.ARENA]


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(
    "block",
    [inception, nested_concats, concat_of_rows, slices, crop, dense_block, chained_dense_block, split_and_rejoined],
)
def test_no_copy(block, name):
    assert copies(between_convolutions(block, TARGETS[name])) == []


def test_a_blob_that_is_joined_to_itself_needs_a_copy():
    assert copies(between_convolutions(lambda s, x: s.concat(x, x), TARGETS["pi-fp32"]))


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("region_type", [0, 1])
def test_lrn_is_one_dispatch_whose_result_has_no_padding(region_type, name):
    plain = between_convolutions(lambda s, x: x, TARGETS[name])
    plan = between_convolutions(lambda s, x: s.add("LRN", x, region_type=region_type), TARGETS[name])
    [lrn] = [x for x in plan.dispatches if x.shader == "depthwise"]
    assert len(plan.dispatches) == len(plain.dispatches) + 1
    assert lrn.result.storage.count == lrn.result.size


def test_branches_share_a_level():
    target = TARGETS["pi-fp32"]
    one_branch = between_convolutions(lambda s, x: s.conv(x, 8), target)
    assert len(between_convolutions(inception, target).levels) == len(one_branch.levels)


def test_the_arena_does_not_grow_with_depth():
    def arena(depth):
        s = Sketch()
        x = s.input(8, 8, 8)
        for _ in range(depth):
            x = s.conv(x, 8, 3)
        return scheduled(s.network(), TARGETS["pi-fp32"]).pages[Place.ARENA]

    assert arena(20) == arena(4)
