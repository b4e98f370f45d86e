"""Each head is given one object, encoded by hand, and must find it where it lies in the picture.

The picture is 128x64 and the model's input 64x64, so a letterbox halves it and puts 16 rows above it. The object is
in column 2 and row 3 of the finest grid, whose stride is 8.
"""

import numpy as np
import pytest

from ncnnpy import Error, InputError
from tests.tasks.made_up import constant_model, logit, noise, predictor

PICTURE = noise(64, 128)
CELLS, CELL = 64 + 16 + 4, 3 * 8 + 2
IN_INPUT = (12, 20, 36, 44)
IN_PICTURE = (24, 8, 72, 56)
CENTRE_AND_SIZE = (24, 32, 24, 24)


def table(rows, row, values, fill=0.0):
    array = np.full((rows, len(values)), fill, float)
    array[row] = values
    return array


def peaks(distances, bins):
    return (50 * np.eye(bins)[list(distances)]).ravel()


@pytest.fixture(params=["cpu", "vulkan"])
def find(request, tmp_path):
    def found(outputs, sigmoid=(), **settings):
        model = constant_model(tmp_path, outputs, sigmoid)
        return predictor(model, size=64, device=request.param, precision="fp32", **settings)(PICTURE)

    return found


def assert_found(result, xyxy=IN_PICTURE, index=1, score=0.9):
    [box] = result.boxes
    assert (box.index, box.score, *box.xyxy) == pytest.approx((index, score, *xyxy), abs=1e-3)
    return box


RAW = table(CELLS, CELL, [*peaks((1, 1, 2, 2), 16), -20, logit(0.9)], -20)
DECODED = table(CELLS, CELL, [*CENTRE_AND_SIZE, 0, 0.9]).T


@pytest.mark.parametrize(
    "output",
    [
        DECODED,
        RAW,
        table(CELLS, CELL, [1, 1, 2, 2, -20, logit(0.9)], -20),
        table(300, 0, [*IN_INPUT, 0.9, 1]),
        table(3 * CELLS, 7, [*CENTRE_AND_SIZE, 0.95, 0, 0.9 / 0.95]),
    ],
    ids=["decoded", "raw", "raw without distributions", "end to end", "yolov5"],
)
def test_a_head_of_one_output_is_told_and_decoded(find, output):
    result = find({"out": output})
    assert_found(result)
    assert result.to_json()["task"] == "detect"


def test_yolox(find):
    rows = table(CELLS, CELL, [1, 1, np.log(3), np.log(3), 0.95, 0, 0.9 / 0.95])
    assert_found(find({"out": rows}, head="yolox"))


def test_yolov5_cut_before_its_anchors(find):
    levels = {f"s{stride}": np.full((3, 7, 64 // stride, 64 // stride), -20.0) for stride in (32, 8, 16)}
    # The second anchor is 16x30; a side is (2 p)^2 anchors, and a centre is 2 p - 0.5 cells into its cell.
    levels["s8"][1, :, 3, 2] = logit(np.array([0.75, 0.75, (24 / 16) ** 0.5 / 2, (24 / 30) ** 0.5 / 2, 0.9, 0, 1]))
    outputs = {name: array.reshape(21, *array.shape[2:]) for name, array in levels.items()}
    assert_found(find(outputs))
    with pytest.raises(InputError, match="need 18 numbers"):
        find(outputs, anchors=(1, 2))


def test_nanodet_is_stretched_and_measures_from_a_cells_corner(find):
    outputs = {}
    for stride in (8, 16, 32, 64):
        outputs |= {f"cls{stride}": np.zeros((2, 64 // stride, 64 // stride))}
        outputs |= {f"dis{stride}": np.zeros((64 // stride, 64 // stride, 32))}
    outputs["cls8"][1, 3, 2], outputs["dis8"][3, 2] = 0.9, peaks((1, 2, 3, 4), 8)
    assert_found(find(outputs, sigmoid=[name for name in outputs if "cls" in name]), (16, 8, 80, 56))


def test_overlaps_are_thinned_out_within_a_class(find):
    columns = np.zeros((CELLS, 6))
    columns[:4] = [(24, 32, 24, 24, 0, 0.9), (26, 32, 24, 24, 0, 0.8), (24, 32, 24, 24, 0.7, 0), (50, 30, 8, 8, 0.2, 0)]

    def scores(**settings):
        return [round(box.score, 3) for box in find({"out": columns.T}, **settings).boxes]

    assert scores() == [0.9, 0.7]
    assert scores(iou=0.9, conf=0.1) == [0.9, 0.8, 0.7, 0.2]
    assert scores(conf=0.95) == []


def test_80_classes_have_cocos_names(find):
    assert find({"out": table(CELLS, 0, [*CENTRE_AND_SIZE, *np.eye(80)[15]]).T}).boxes[0].label == "cat"


@pytest.mark.parametrize("raw", [False, True])
def test_a_mask_is_cut_to_its_box(find, raw):
    prototypes = np.stack([np.ones((16, 16)), np.tile(np.where(np.arange(16) < 6, 1.0, -1.0), (16, 1))])
    mix = table(CELLS, CELL, [0, 3])
    outputs = {"out": RAW, "mix": mix} if raw else {"out": np.vstack([DECODED, mix.T])}
    result = find(outputs | {"prototypes": prototypes})
    expected = np.zeros((64, 128), bool)
    expected[8:56, 24:48] = True
    np.testing.assert_array_equal(assert_found(result).mask.to_array(), expected)

    runs = result.to_json()["boxes"][0]["mask"]
    unpacked = np.repeat(np.arange(len(runs["counts"])) % 2, runs["counts"]).reshape(runs["size"], order="F")
    np.testing.assert_array_equal(unpacked, expected)


@pytest.mark.parametrize("raw", [False, True])
def test_keypoints(find, raw):
    if raw:
        outputs = {"out": RAW, "points": table(CELLS, CELL, [0.25, 0.5, logit(0.8), 1, 1, 0])}
    else:
        outputs = {"out": np.vstack([DECODED, table(CELLS, CELL, [20, 32, 0.8, 32, 40, 0.5]).T])}
    box = assert_found(find(outputs, keypoints=None if raw else 2))
    np.testing.assert_allclose(box.keypoints, [(40, 32, 0.8), (64, 48, 0.5)], atol=1e-4)


def test_oriented_boxes_overlap_by_their_angles(find):
    columns = np.zeros((CELLS, 6))
    columns[:3] = [(32, 32, 20, 4, 0.9, np.pi / 2), (32, 32, 4, 20, 0.8, 0), (32, 32, 20, 4, 0.7, 0)]
    upright, flat = find({"out": columns.T}, task="obb").boxes
    np.testing.assert_allclose(upright.corners, [(68, 12), (68, 52), (60, 52), (60, 12)], atol=1e-4)
    assert (*upright.xyxy, flat.score) == pytest.approx((60, 12, 68, 52, 0.7))


def test_a_class_for_each_pixel(find):
    scores = np.zeros((4, 8, 8))
    scores[2, :, :2] = scores[3, :, 2:] = 1
    result = find({"out": scores}, labels=list("abcd"))
    np.testing.assert_array_equal(result.indices, np.tile([2] * 32 + [3] * 96, (64, 1)))
    assert [(x["label"], x["share"]) for x in result.to_json()["regions"]] == [("d", 0.75), ("c", 0.25)]
    assert (np.asarray(result.draw()) != PICTURE).any(axis=2).mean() > 0.99


def test_a_box_is_drawn_and_the_rest_is_untouched(find):
    changed = (np.asarray(find({"out": DECODED}).draw()) != PICTURE).any(axis=2)
    assert changed[20:56, [24, 71]].all()
    assert not changed[20:54, 26:70].any()
    assert not changed[58:].any()


@pytest.mark.parametrize(
    ("output", "settings", "words"),
    [
        (np.zeros((5, 7)), {"task": "detect"}, r"known --head .* gives out \(5, 7\)"),
        (DECODED, {"task": "pose"}, "--keypoints"),
        (DECODED, {"labels": ["one"]}, "1 labels, but the model has 2"),
        (DECODED * np.nan, {}, "NaN"),
    ],
)
def test_outputs_that_cannot_be_read_are_refused(find, output, settings, words):
    with pytest.raises(Error, match=words):
        find({"out": output}, **settings)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 5])
def test_one_bad_value_in_a_cell_without_an_object_is_seen(find, value, row):
    output = DECODED.copy()
    output[row, 70] = value
    with pytest.raises(Error, match="NaN or infinity"):
        find({"out": output})
