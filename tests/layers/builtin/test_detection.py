import numpy as np
import pytest

from ncnnpy.errors import ModelError, ShapeError
from tests.wheel import Network, draw, line, seeded

CPU = ("cpu", "fp32")


def values(rng, shape, low, high):
    """In full float32, so that no two scores tie: the order of equals is not defined."""
    return rng.uniform(low, high, shape).astype(np.float32)


def prior_box(seed):
    rng = seeded("priors", seed)
    feed = {"x": np.zeros(rng.integers(1, 9, 3), np.float32)}
    sizes, steps = rng.uniform(10, 60, rng.integers(1, 4)), rng.uniform(4, 20, 2)
    params = draw("PriorBox", rng, aspect_ratios=rng.uniform(0.3, 3, rng.integers(1, 4)), offset=rng.random())
    params |= {"image_width": -233, "image_height": -233, "min_sizes": sizes, "variance_y": 0.3}
    if seed % 3 == 0:
        params["min_sizes"], steps = sizes / 100, steps / 100
    elif seed % 3 == 1:
        params |= {"image_width": rng.integers(50, 200), "image_height": rng.integers(50, 200)}
    else:
        feed["picture"] = np.zeros((1, *rng.integers(50, 200, 2)), np.float32)
    if seed % 3 and rng.integers(2):
        params["max_sizes"] = sizes * 1.5
    if rng.integers(2):
        params |= {"step_width": steps[0], "step_height": steps[1]}
    return Network([line("PriorBox", " ".join(feed), "out", **params)], feed)


def ssd(seed, threshold=None):
    rng = seeded("ssd", seed)
    count, classes = rng.integers(20, 120), rng.integers(2, 7)
    corners = values(rng, (count, 2), 0, 0.6)
    anchors = np.hstack([corners, corners + values(rng, (count, 2), 0.1, 0.5)])
    scores = rng.dirichlet(np.ones(classes), count).astype(np.float32)
    feed = {"location": values(rng, 4 * count, -2, 2), "scores": scores.T, "priors": anchors}
    if seed % 2:
        feed |= {"scores": scores, "priors": np.stack([anchors.ravel(), values(rng, 4 * count, 0.05, 0.3)])}
    params = {
        "num_class": classes if seed % 2 else -233,
        "nms_threshold": rng.uniform(0.1, 0.7),
        "nms_top_k": rng.integers(1, 50),
        "keep_top_k": rng.integers(1, 50),
        "confidence_threshold": threshold or rng.uniform(0.05, 0.5),
        "variance_h": 0.3,
    }
    return Network([line("DetectionOutput", " ".join(feed), "out", **params)], feed)


def yolo(seed, threshold=None, kind="YoloDetectionOutput"):
    rng = seeded(kind, seed)
    levels, anchors, classes = rng.integers(1, 4, 3)
    feed = {f"in{i}": values(rng, (anchors * (5 + classes), *rng.integers(3, 9, 2)), -3, 2) for i in range(levels)}
    params = {
        "num_class": classes,
        "num_box": anchors,
        "confidence_threshold": threshold or rng.uniform(0.1, 0.4),
        "nms_threshold": rng.uniform(0.1, 0.7),
        "biases": rng.uniform(1, 4, 2 * anchors),
    }
    if kind == "Yolov3DetectionOutput":
        params["biases"] = rng.uniform(10, 90, 2 * anchors * levels)
        params |= {"mask": rng.permutation(anchors * levels), "anchors_scale": rng.choice([8, 16.8, 33.6], levels)}
    return Network([line(kind, " ".join(feed), "out", **params)], feed)


def yolo_v3(seed, threshold=None):
    return yolo(seed, threshold, "Yolov3DetectionOutput")


def proposal(seed, min_size=None):
    rng = seeded("proposal", seed)
    size, stride = rng.integers(3, 9, 2), rng.choice([8, 16, 32])
    feed = {
        "scores": values(rng, (18, *size), 0, 1),
        "deltas": values(rng, (36, *size), -0.5, 0.5),
        "info": np.float32([*size * stride, rng.uniform(0.5, 1.5)]),
    }
    params = {
        "feat_stride": stride,
        "base_size": rng.integers(2, 17),
        "pre_nms_topN": rng.choice([0, 30, 6000]),
        "after_nms_topN": rng.integers(1, 60),
        "nms_thresh": rng.uniform(0.2, 0.8),
        "min_size": min_size or rng.integers(1, 16),
    }
    return Network([line("Proposal", " ".join(feed), "out best", **params)], feed, ("out", "best"))


@pytest.mark.parametrize("seed", range(3))
def test_prior_box(target, seed):
    prior_box(seed).check(target)


@pytest.mark.parametrize("head", [ssd, yolo, yolo_v3, proposal])
def test_heads(exact_target, head):
    network = head(1)
    assert len(network.expected()["out"]) > 1
    network.check(exact_target)


@pytest.mark.parametrize("make", [prior_box, ssd, yolo, yolo_v3, proposal])
def test_sweep(make):
    for seed in range(60):
        make(seed).check(CPU)


@pytest.mark.parametrize("network", [ssd(0, 1.1), ssd(1, 1.1), yolo(0, 1.1), yolo_v3(0, 1.1), proposal(0, 9999)])
def test_nothing_found_is_an_empty_vector(network):
    network.check(CPU, dict.fromkeys(network.outputs, np.zeros(0)))


def test_a_mask_may_be_written_as_the_bits_of_floats():
    feed = {"x": values(seeded("bits"), (12, 4, 5), -3, 2)}
    head = line("Yolov3DetectionOutput", "x", "out", num_class=1, num_box=2, biases=range(10, 70, 10))
    as_floats = Network([f"{head} -23305=2,2.0,1.0 -23306=1,32.0"], feed)
    Network([f"{head} -23305=2,1073741824,1065353216 -23306=1,32.0"], feed).check(CPU, as_floats.expected())


V3 = {"num_class": 1, "num_box": 1, "biases": [9, 9], "mask": [0], "anchors_scale": [32]}


@pytest.mark.parametrize(
    ("kind", "params", "shapes", "error", "message"),
    [
        ("PriorBox", {}, [(1, 2, 2)], ModelError, "needs min_sizes"),
        ("PriorBox", {"min_sizes": [9], "aspect_ratios": [-1]}, [(1, 2, 2)], ModelError, "ratios must be positive"),
        ("PriorBox", {"min_sizes": [9]}, [(1, 2, 2)], ModelError, "image_width"),
        ("DetectionOutput", {}, [(8,), (4,), (2, 8)], ModelError, "num_class"),
        ("DetectionOutput", {"num_class": 2}, [(9,), (4,), (2, 8)], ShapeError, "8 offsets, not 9"),
        ("DetectionOutput", {"num_class": 2}, [(8,), (6,), (2, 8)], ShapeError, "6 scores"),
        ("DetectionOutput", {"num_class": 2}, [(8,), (4,), (8,)], ShapeError, "row of variances"),
        ("DetectionOutput", {"num_class": -233}, [(8,), (2, 3), (2, 4)], ShapeError, "2 scores, not 3"),
        ("YoloDetectionOutput", {}, [(125, 2, 2)], ModelError, "10 biases"),
        ("Yolov3DetectionOutput", V3 | {"mask": [1]}, [(6, 2, 2)], ModelError, "mask must choose"),
        ("Yolov3DetectionOutput", V3, [(6, 2, 2), (6, 4, 4)], ModelError, "2 values in mask"),
        ("Yolov3DetectionOutput", V3, [(7, 2, 2)], ShapeError, "6 channels"),
        ("Proposal", {}, [(18, 2, 2), (36, 2, 3), (3,)], ShapeError, "of one size"),
        ("Proposal", {}, [(18, 2, 2), (36, 2, 2), (2,)], ShapeError, "height, width and scale"),
    ],
)
def test_refusals(kind, params, shapes, error, message):
    feed = {f"in{i}": np.zeros(shape) for i, shape in enumerate(shapes)}
    with pytest.raises(error, match=message):
        Network([line(kind, " ".join(feed), "out", **params)], feed).load().run(feed)
