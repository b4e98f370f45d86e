"""Each pass does its job when it is on, leaves it undone when it is off, and changes no answer."""

import numpy as np
import pytest

from ncnnpy.cpu import CpuBackend
from ncnnpy.graph import ops, passes
from ncnnpy.graph.build import apply, pool
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import DType, Graph, Node
from ncnnpy.graph.passes.motion import move_elementwise
from tests.graph.compiling import load, optimised, verified
from tests.graph.random_graphs import Sketch
from tests.wheel import assert_close, seeded, uniform


def primitives(build, without=()):
    """The primitives of the network that `build` sketches on an input, once its answers are seen to be right."""
    s = Sketch()
    network = s.network(*build(s, s.input(8, 6, 6)) or ())
    results = load(network, without=without).run(network.feed, network.outputs)
    for blob, want in network.expected().items():
        assert_close(results[blob], want)
    return [node for node in optimised(network, without).nodes if node.inputs]


def count(nodes, kind):
    return sum(isinstance(node.main, kind) for node in nodes)


def batch_norm(s, x):
    return s.add("BatchNorm", x, channels=x.shape[0], eps=0.01)


def softmax_of_a_constant(s, x):
    s.add("BinaryOp", x, s.add("Softmax", s.add("MemoryData", shape=(8,), w=8)))


def padded_convolution(s, x, **params):
    s.conv(s.add("Padding", x, shape=(8, 7, 9), top=1, left=2, right=1, **params), 4, 3, 2)


def sliced_and_joined(s, x):
    s.concat(*s.slice(x, 3, 1, 4))


def residual_block(s, x):
    s.add("Swish", s.add("BinaryOp", s.conv(x, 8, 3, bias_term=True), x))


@pytest.mark.parametrize(
    ("name", "build", "kind"),
    [
        ("fold_constants", softmax_of_a_constant, ops.Softmax),
        ("fold_padding", padded_convolution, ops.Pad),
        ("merge_views", sliced_and_joined, ops.Concat),
        ("merge_views", sliced_and_joined, ops.Slice),
    ],
)
def test_a_pass_removes_its_primitive(name, build, kind):
    assert count(primitives(build), kind) == 0
    assert count(primitives(build, [name]), kind) > 0


def test_scales_go_into_the_weights_and_leave_one_shift():
    def build(s, x):
        s.add("Scale", batch_norm(s, s.conv(x, 4, 3, bias_term=True)), scale_data_size=4, bias_term=True)

    def steps_after_the_convolution(*without):
        nodes = primitives(build, ["fuse_elementwise", *without])
        return [node.op.expr.fn.name for node in nodes if isinstance(node.op, ops.Map) and node.op.expr]

    assert steps_after_the_convolution() == ["ADD"]
    assert len(steps_after_the_convolution("fold_scales")) >= 3


def test_element_wise_work_becomes_the_producers_epilogue():
    def last_primitive(*without):
        return primitives(residual_block, without)[-1]

    assert isinstance(last_primitive().main, ops.Conv)
    assert len(last_primitive().layers) == 3
    assert isinstance(last_primitive("fuse_elementwise").main, ops.Map)


def test_a_gate_goes_into_the_convolution_that_follows():
    def build(s, x):
        gate = s.add("Pooling", x, shape=(8,), pooling_type=1, global_pooling=True)
        batch_norm(s, s.conv(s.add("BinaryOp", x, gate, op_type=2), 4, 3))

    def pictures_made(*without):
        return sum(node.shape == (1, 8, 6, 6) for node in primitives(build, without))

    assert pictures_made() == pictures_made("fold_gates") - 1


def test_a_shuffle_after_a_concat_joins_reshaped_parts():
    def build(s, x):
        s.add("ShuffleChannel", s.concat(s.conv(x, 4), s.conv(x, 4)), group=2)

    def joined_shapes(*without):
        return [node.shape for node in primitives(build, without) if isinstance(node.op, ops.Concat)]

    assert joined_shapes()[0][:3] == (1, 2, 4)
    assert joined_shapes("merge_views") == [(1, 8, 6, 6)]


@pytest.mark.parametrize(
    ("size", "stride", "flattened"), [((18, 27), 9, True), ((19, 27), 9, False), ((18, 27), 8, False)]
)
def test_windows_that_tile_the_picture_become_a_pointwise_convolution(size, stride, flattened):
    def build(s, _):
        s.conv(s.input(3, *size), 5, 9, stride, pad=0, bias_term=True)

    def weights(*without):
        return [node.inputs[1].shape for node in primitives(build, without) if isinstance(node.main, ops.Conv)]

    assert weights() == [(5, 243, 1, 1) if flattened else (5, 3, 9, 9)]
    assert weights("flatten_patches") == [(5, 3, 9, 9)]


def activated_concat(s, x):
    s.add("TanH", s.concat(s.conv(x, 4), s.conv(x, 5, 3)))


def activated_reshape(s, x):
    s.add("TanH", s.add("Reshape", s.conv(x, 4), shape=(4, 36), w=36, h=4))


@pytest.mark.parametrize("build", [activated_concat, activated_reshape])
def test_element_wise_work_moves_up_to_what_made_the_values(build):
    def takers(*without):
        return {type(node.main) for node in primitives(build, without) if "TANH" in repr(node.op)}

    assert takers() == {ops.Conv}
    assert ops.Map in takers("move_elementwise")


def test_a_concat_that_is_read_as_it_is_keeps_its_values():
    def build(s, x):
        s.add("TanH", joined := s.concat(s.conv(x, 4), s.conv(x, 5, 3)))
        return [joined]

    assert count(primitives(build), ops.Concat) == 1


def test_a_sum_after_a_pixel_shuffle_is_done_by_its_copy():
    def build(s, x):
        s.add("BinaryOp", s.add("PixelShuffle", x, shape=(2, 12, 12), upscale_factor=2), s.input(2, 12, 12))

    def ranks_of_sums(*without):
        return [len(x.shape) for x in primitives(build, without) if isinstance(x.op, ops.Map) and len(x.inputs) == 2]

    assert (ranks_of_sums(), ranks_of_sums("move_elementwise")) == ([6], [4])


@pytest.mark.parametrize(("scales", "times"), [((20, 20, 20), 1), ((20, 30, 20), 2), ((20, 20, 30), 2)], ids=str)
def test_a_tensor_is_quantised_once_for_each_scale(scales, times):
    """The last reader sees it through a max pooling."""
    x = Node(ops.Input("x"), (), (1, 8, 6, 6), DType.FLOAT)
    pooled = pool(x, ops.Reducer.MAX, (2, 2), (2, 2), [(0, 0)] * 2)
    scaled = [apply(Fn.MUL, source, scale) for source, scale in zip((x, x, pooled), scales, strict=True)]
    graph = Graph((x,), tuple(apply(Fn.QUANTIZE, y) for y in scaled))
    moved, inputs = verified(move_elementwise)(graph), [[uniform(seeded(), x.shape[1:])]]
    assert sum(node.op == graph.outputs[0].op for node in moved.nodes) == times
    np.testing.assert_equal(*(CpuBackend().compile(y).run(inputs) for y in (moved, graph)))


def test_a_border_that_is_not_zero_stays():
    assert count(primitives(lambda s, x: padded_convolution(s, x, value=0.5)), ops.Pad) == 1


def test_a_result_with_two_readers_is_neither_rescaled_nor_computed_twice():
    def build(s, x):
        s.add("ReLU", batch_norm(s, shared := s.conv(x, 4)))
        return [shared]

    assert count(primitives(build), ops.Conv) == 1


def test_slices_joined_in_another_order_stay():
    def build(s, x):
        s.concat(*reversed(s.slice(x, 4, 4)))

    assert count(primitives(build), ops.Concat) == 1


@pytest.mark.parametrize("bound", ["calls", "scalars", "operands"])
def test_a_long_chain_is_fused_in_pieces(bound):
    """The verifier holds each piece to the bounds."""

    def build(s, source):
        x = source
        for i in range(30):
            if bound == "operands":
                x = s.add("BinaryOp", x, s.add("Flip", source, axes=[i % 3]), op_type=i % 2)
            else:
                x = s.add("TanH", x) if bound == "calls" else s.add("ReLU", x, slope=1 + i / 100)

    assert 1 < count(primitives(build), ops.Map) <= 10


def test_every_pass_can_be_switched_off():
    def expand(graph):
        return graph

    assert passes.pipeline(None, expand, without=passes.NAMES) == [expand]
