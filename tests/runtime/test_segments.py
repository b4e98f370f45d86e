"""Host layers in the middle of a model: the plan stops at them, and goes on with the shapes that they yield."""

import numpy as np
import pytest

from ncnnpy.errors import ShapeError
from tests.wheel import Network, assert_close, line, seeded

HEAD = {"num_class": 2, "num_box": 1, "biases": [20, 30], "mask": [0], "anchors_scale": [32]}

# `side` needs no detections, `after` needs only them, and `out` needs them and a blob from before the head.
LINES = [
    line("Split", "x", "x1 x2"),
    line("TanH", "x1", "side"),
    line("Dropout", "x2", "logits", scale=2),
    line("Yolov3DetectionOutput", "logits", "boxes", confidence_threshold=0.5, **HEAD),
    line("Sigmoid", "boxes", "after"),
    line("AbsVal", "gain", "factor"),
    line("BinaryOp", "after factor", "out", op_type=2),
]
OUTPUTS = ("side", "boxes", "after", "out")


def feed_with(count):
    """A grid in which `count` cells hold an object, each too small to overlap another."""
    rng = seeded("segments", count)
    x = rng.uniform(-0.3, 0.3, (7, 4, 5)).astype(np.float32)
    x[4] += np.where(rng.permutation(20) < count, 2, -2).reshape(4, 5)
    return {"x": x, "gain": np.float32([-1 - count])}


def check_result(result, count):
    feed = feed_with(count)
    if count:
        expected = Network(LINES, feed, OUTPUTS).expected()
        assert expected["out"].shape == (count, 6)
    else:
        expected = dict.fromkeys(OUTPUTS, np.zeros(0)) | {"side": np.tanh(feed["x"])}
    assert tuple(result) == OUTPUTS
    for blob, want in expected.items():
        assert_close(result[blob], want, note=blob)


def load(device="cpu", precision="fp32", more=()):
    return Network([*LINES, *more], feed_with(0)).load(device, precision)


def test_layers_after_a_head_follow_the_number_of_detections(exact_target):
    net = load(*exact_target)
    for count in (3, 1, 0, 7, 3):
        check_result(net.run(feed_with(count), OUTPUTS), count)


def test_each_sample_of_a_batch_has_its_own_detections(exact_target):
    counts = (2, 0, 5, 2)
    results = load(*exact_target).run_batch(map(feed_with, counts), OUTPUTS)
    for result, count in zip(results, counts, strict=True):
        check_result(result, count)


@pytest.mark.parametrize(
    ("output", "hosts"),
    [
        ("side", ()),
        ("logits", ()),
        ("boxes", ("yolov3detectionoutput_boxes",)),
        ("out", ("yolov3detectionoutput_boxes",)),
    ],
)
def test_the_plan_names_only_the_host_layers_that_an_output_needs(output, hosts):
    assert load().plan(feed_with(1), [output]).host_layers == hosts


def test_feeding_the_detections_skips_the_head():
    net, feed = load(), {"boxes": np.zeros((2, 6)), "gain": np.float32([-4])}
    assert net.plan(feed, ["out"]).host_layers == ()
    assert_close(net.run(feed, ["out"])["out"], np.full((2, 6), 2))


def test_a_second_head_may_follow_the_first(exact_target):
    more = [
        line("Reshape", "out", "grid", w=1, h=-1, c=6),
        line("Yolov3DetectionOutput", "grid", "again", **HEAD | {"num_class": 1}),
        line("TanH", "again", "last"),
    ]
    network = Network([*LINES, *more], feed_with(4), ("last",))
    network.check(exact_target)
    net = network.load(*exact_target)
    assert len(net.plan(network.feed, ["last"]).host_layers) == 2
    assert net.run(feed_with(0), ["last"])["last"].shape == (0,)


def test_a_proposed_region_is_pooled_from_features_made_before_it(exact_target):
    rng = seeded("regions")
    shapes = {"x": (3, 6, 7), "scores": (18, 6, 7), "deltas": (36, 6, 7)}
    feed = {blob: rng.uniform(-0.5, 0.5, shape).astype(np.float32) for blob, shape in shapes.items()}
    lines = [
        line("TanH", "x", "features"),
        line("Proposal", "scores deltas info", "regions", base_size=4, after_nms_topN=5),
        line("ROIPooling", "features regions", "out", pooled_width=2, pooled_height=3, spatial_scale=1 / 16),
    ]
    Network(lines, feed | {"info": np.float32([96, 112, 1])}).check(exact_target)


def test_an_error_after_the_head_names_its_layer():
    net = load(more=[line("Reshape", "out", "pair", w=6, h=2)])
    assert net.run(feed_with(2), ["pair"])["pair"].shape == (2, 6)
    with pytest.raises(ShapeError, match="reshape_pair"):
        net.run(feed_with(3), ["pair"])


def test_an_error_in_the_head_names_it():
    with pytest.raises(ShapeError, match=r"yolov3detectionoutput_boxes.*\(8, 4, 5\)"):
        load().run({"x": np.zeros((8, 4, 5))}, ["boxes"])
