"""Each pass does its job when it is on, leaves it undone when it is off, and changes no answer."""

import pytest

from ncnnpy.graph import ops, passes
from tests.graph.compiling import load, optimised
from tests.graph.random_graphs import Sketch
from tests.wheel import assert_close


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
