"""Each family gets one object, encoded by hand as its makers do, and outputs that are nearly its own.

The picture and the input are both 128x64. The object is in column 2 and row 1 of the grid whose stride is 16.
"""

from math import atanh, e, log

import numpy as np
import pytest

from ncnnpy import InputError
from ncnnpy.settings.labels import labels_from
from ncnnpy.settings.settings import Settings, Size
from ncnnpy.tasks import model_runner
from ncnnpy.tasks.detection.heads import fitting_heads
from ncnnpy.tasks.detection.heads.levels import Order, levels_of
from ncnnpy.tasks.model_runner import OutputLayout
from tests.tasks.made_up import constant_model, logit, noise, predictor

SIZE = Size(128, 64)
BOX, CENTRE, SIDES = (28, 12, 60, 52), np.array([44, 32]), np.array([32, 40])
POINTS = np.array([(36, 24), (52, 24), (44, 32), (38, 42), (50, 44)])
CORNER, MIDDLE = np.array([32, 16]), np.array([40, 24])
FROM_CORNER, FROM_MIDDLE = (0.25, 0.25, 1.75, 2.25), (0.75, 0.75, 1.25, 1.75)
CONV, SIGMOID, SOFTMAX = "Convolution", "Sigmoid", "Softmax"


def planes(values, strides=(8, 16, 32), fill=0.0, stride=16, cell=(1, 2)):
    """For each level, (k, h, w)."""
    levels = {s: np.full((len(values), 64 // s, 128 // s), fill, float) for s in strides}
    levels[stride][:, cell[0], cell[1]] = values
    return list(levels.values())


def last(levels):
    return [x.transpose(1, 2, 0) for x in levels]


def rows(levels, anchors=1):
    return [x.reshape(-1, x.shape[-1] // anchors) for x in last(levels)]


def by_anchor(levels):
    return [x.reshape(3, len(x) // 3, -1).transpose(0, 2, 1) for x in levels]


def second(values, of=2, fill=0.0):
    """A cell's values, of which these are the second anchor's."""
    return [*[fill] * len(values), *values, *[fill] * len(values) * (of - 2)]


def edges(reach, bins):
    """Logits whose distributions have these means."""
    return np.log(np.maximum(1 - abs(np.arange(bins) - np.array(reach)[:, None]), 1e-9)).ravel()


def ending(layers, arrays):
    return [(frozenset(layers.split()), array) for array in arrays]


def prior(row, count, values):
    table = np.zeros((count, len(values)))
    table[row] = values
    return [table]


def priors(row, count, side, face=1, has_points=True):
    offsets = [*(CENTRE - MIDDLE) / side / 0.1, *np.log(SIDES / side) / 0.2]
    points = ending(CONV, prior(row, count, ((POINTS - MIDDLE) / side / 0.1).ravel())) * has_points
    return ending(CONV, prior(row, count, offsets)) + points + ending(SOFTMAX, prior(row, count, np.eye(2)[face] * 0.9))


def yolo_box(anchor):
    return [*((CENTRE - CORNER) / 16 + 0.5) / 2, *np.sqrt(SIDES / anchor) / 2]


def scrfd(arranged, has_points=True):
    points = ending(CONV, arranged(planes(second(((POINTS - CORNER) / 16).ravel())))) * has_points
    return ending(CONV, arranged(planes(second(FROM_CORNER)))) + points + ending(SIGMOID, arranged(planes([0, 0.9])))


def fine(values):
    """At a stride of 4, in the cell whose corner is (40, 28)."""
    return planes(values, [4], stride=4, cell=(7, 10))


def dbface(heat):
    offsets = ((POINTS - (40, 28)) / 4).T.ravel()
    packed = np.where(abs(offsets) < e, offsets / e, np.sign(offsets) * np.log(np.maximum(abs(offsets), e))) / 4
    return ending("UnaryOp", fine([3, 4, 5, 6])) + ending(CONV, fine(packed)) + heat


SPREAD = np.zeros((1, 16, 32))
SPREAD[0, 6:9, 9:12] = 0.9
FOUR = (8, 16, 32, 64)
V5 = planes(second(logit(np.array([*yolo_box((62, 45)), 0.9, 0, 1])), 3, -20), fill=-20)
V5_FACE = [*logit(np.array([*yolo_box((43, 55)), 0.9])), *((POINTS - CORNER) / (43, 55)).ravel(), 20]
V7_POINTS = np.column_stack([((POINTS - CORNER) / 16 + 0.5) / 2, [20] * 5]).ravel()
V7_FACE = [*logit(np.array([*yolo_box((43, 55)), 0.9, 1])), *V7_POINTS]
V8 = planes([*edges(FROM_MIDDLE, 16), -20, logit(0.9)], fill=-20)
V8_FACE = [*edges(FROM_MIDDLE, 16), logit(0.9), *np.column_stack([(POINTS - CORNER) / 32, [20] * 5]).ravel()]
X_BOX = [*(CENTRE - CORNER) / 16, *np.log(SIDES / 16)]
RETINA_CENTRE = CORNER + 8

# By the head's name. A face has keypoints, and any other object is of class 1.
FACES = {
    "scrfd": scrfd(list),
    "scrfd in rows": scrfd(lambda levels: rows(levels, 2)),
    "retinaface": ending(SOFTMAX, planes([1, 0.1, 0, 0.9]))
    + ending(CONV, planes(second([*(CENTRE - RETINA_CENTRE) / 64, *np.log(SIDES / 64)])))
    + ending(CONV, planes(second(((POINTS - RETINA_CENTRE) / 64).ravel()))),
    "priors of RetinaFace": priors(256 + 2 * 10 + 1, 336, 128),
    "priors of UltraFace": priors(384 + 2 * 10 + 1, 470, 48),
    "priors of BlazeFace": priors(256 + 6 * 10 + 3, 448, 38),
    "yunet": ending(SIGMOID, rows(planes([1])) + rows(planes([0.81])))
    + ending(CONV, rows(planes(X_BOX)) + rows(planes(((POINTS - CORNER) / 16).ravel()))),
    "centerface": ending(SIGMOID, fine([0.9]))
    + ending(CONV, fine([log(10), log(8)]) + fine([0.5, 0.5]) + fine(((POINTS - BOX[:2]) / SIDES)[:, ::-1].ravel())),
    "dbface": dbface(ending(SIGMOID, fine([0.9]))),
    "dbface after pooling": dbface(ending("Pooling", [SPREAD])),
    "mediapipe": ending(CONV, prior(319, 448, [*CENTRE - MIDDLE, *SIDES, *(POINTS - MIDDLE).ravel(), 0, 0]))
    + ending(CONV, [prior(319, 448, [20 + logit(0.9)])[0] - 20]),
    "yolov5-face": ending(CONV, by_anchor(planes(second(V5_FACE, 3, -20), fill=-20))),
    "yolov5-face as YOLOv7 has it": ending(f"{CONV} BinaryOp", planes(second(V7_FACE, 3, -20), fill=-20)),
    "yolov8-face": ending(CONV, planes(V8_FACE, fill=-20)),
}
PLAIN_FACES = {
    "scrfd": scrfd(list, has_points=False),
    "priors of UltraFace": priors(384 + 2 * 10 + 1, 470, 48, has_points=False),
    "priors of PaddleDetection": priors(256 + 6 * 10 + 3, 448, 80, face=0, has_points=False),
}
OBJECTS = {
    "yolov5": ending(CONV, V5),
    "yolov5 by anchor": ending(CONV, by_anchor(V5)),
    "yolov5 with channels last": ending(CONV, last(V5)),
    "yolov5 joined": ending(CONV, [np.vstack([x.reshape(-1, 7) for x in by_anchor(V5)])]),
    "ultralytics": ending(CONV, V8),
    "ultralytics with channels last": ending(CONV, last(V8)),
    "ultralytics in pairs": ending(CONV, [x[64:] for x in V8] + [x[:64] for x in V8]),
    "ultralytics joined": ending(CONV, [np.vstack(rows(V8)).T]),
    "ultralytics with probabilities": ending(
        f"{CONV} {SIGMOID}", [np.vstack(rows(planes([*edges(FROM_MIDDLE, 16), 0, 0.9])))]
    ),
    "yolov6": ending(f"{CONV} {SIGMOID}", planes([0, 0.9, *FROM_MIDDLE])),
    "yolox": ending(f"{CONV} {SIGMOID}", planes([*X_BOX, 0.9, 0, 1])),
    "nanodet": ending(CONV, planes([-20, logit(0.9), *edges(FROM_CORNER, 8)], FOUR, -20)),
    "picodet": ending("UnaryOp", rows(planes([0, 0.9], FOUR)))
    + ending(CONV, rows(planes(edges(FROM_MIDDLE, 8), FOUR))),
    "yolo-fastestv2": ending(
        f"{SIGMOID} {SOFTMAX}", last(planes([*second(yolo_box((37.88, 51.48)), 3), 0, 0.9, 0, 0, 1], (16, 32)))
    ),
    "fastestdet": ending(
        f"{CONV} {SIGMOID} {SOFTMAX}", planes([0.9, atanh(0.75), 9, *logit(SIDES / SIZE), 0.1, 0.9], [16])
    ),
}
# Shapes alone would make these the head before them.
RIVALS = ("yolov5-face", "yolov8-face", "yolox", "picodet")
WITH_RIVALS = ("ultralytics", "ultralytics with channels last", "ultralytics with probabilities")


@pytest.fixture(params=["cpu", "vulkan"])
def find(request, tmp_path, monkeypatch):
    def found(name, outputs, **settings):
        monkeypatch.setattr(model_runner, "endings", lambda _, blob: outputs[int(blob[1:])][0])
        model = constant_model(tmp_path, {f"o{i}": array for i, (_, array) in enumerate(outputs)})
        given = {"head": name.split()[0], "size": SIZE, "mean": 0, "task": "detect", "precision": "fp32"}
        return predictor(model, device=request.param, **given, **settings)(noise(64, 128)).boxes

    return found


def heads_of(outputs, size=SIZE, **given):
    shapes = {f"o{i}": x if isinstance(x, tuple) else x.shape for i, (_, x) in enumerate(outputs)}
    endings = {f"o{i}": layers for i, (layers, _) in enumerate(outputs)}
    return fitting_heads(OutputLayout(shapes, endings, size, Settings(**given)))


@pytest.mark.parametrize("name", FACES)
def test_a_face_with_keypoints(find, name):
    [box] = find(name, FACES[name], labels="face")
    assert (box.label, box.score, *box.xyxy) == pytest.approx(("face", 0.9, *BOX), abs=1e-2)
    np.testing.assert_allclose(box.keypoints[:5], np.column_stack([POINTS, [1] * 5]), atol=1e-2)


@pytest.mark.parametrize("name", PLAIN_FACES)
def test_a_face_without_keypoints(find, name):
    [box] = find(name, PLAIN_FACES[name], labels="face")
    assert (box.keypoints, box.score, *box.xyxy) == pytest.approx((None, 0.9, *BOX), abs=1e-2)


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object(find, name):
    [box] = find(name, OBJECTS[name], labels=["a", "b"])
    assert (box.label, box.score, *box.xyxy) == pytest.approx(("b", 0.9, *BOX), abs=1e-2)


@pytest.mark.parametrize("name", ["scrfd", "retinaface", "centerface", "dbface", "yolov5-face", "yolov8-face"])
def test_no_face_is_no_box(find, name):
    assert find(name, FACES[name], labels="face", conf=0.95) == ()


@pytest.mark.parametrize(("name", "outputs"), [*FACES.items(), *PLAIN_FACES.items(), *OBJECTS.items()])
def test_a_head_is_recognised(name, outputs):
    names, own = [head.name.value for head in heads_of(outputs)], name.split()[0]
    assert own in names[1:] if own in RIVALS or name in WITH_RIVALS else names[0] == own


@pytest.mark.parametrize(
    "outputs",
    [
        [(frozenset([CONV]), x) for _, x in FACES["scrfd"]],
        FACES["scrfd"][:-1],
        ending(SIGMOID, planes([0, 0])) + ending(CONV, planes([0] * 12)),
        [(frozenset([CONV]), x) for _, x in FACES["retinaface"]],
        FACES["retinaface"] + ending(SOFTMAX, planes([0] * 6)),
        priors(0, 471, 1),
        ending(CONV, [(470, 4), (470, 21)]),
        [(frozenset([CONV]), x) for _, x in FACES["yunet"]],
        [(frozenset([CONV]), x) for _, x in FACES["centerface"]],
        dbface(ending(CONV, fine([0]))),
        ending(CONV, [(448, 1), (448, 12)]),
        ending(SOFTMAX, planes([0] * 7, [16])),
        ending(f"{SIGMOID} {SOFTMAX}", last(planes([0] * 15, (16, 32)))),
        ending(CONV, planes([0] * 64)),
        ending(CONV, planes([0] * 21, [16])),
        ending(CONV, [(21, 8, 16), (24, 4, 8), (21, 2, 4)]),
    ],
    ids=[
        "SCRFD without a sigmoid",
        "SCRFD with an output missing",
        "too few bins for NanoDet",
        "RetinaFace without a softmax",
        "RetinaFace with a fourth kind of output",
        "one prior too many",
        "priors with many classes",
        "YuNet without sigmoids",
        "CenterFace without a sigmoid",
        "DBFace without a sigmoid",
        "MediaPipe's detector of poses",
        "a coarse map of classes",
        "YOLO-FastestV2 without classes",
        "a pyramid of features",
        "one level of YOLOv5",
        "levels of unlike widths",
    ],
)
def test_a_near_miss_is_no_head(outputs):
    assert heads_of(outputs) == []


def test_labels_choose_between_heads():
    def first(count):
        return heads_of(FACES["yolov8-face"], labels=labels_from(list(range(count)), "a list"))[0].name.value

    assert (first(1), first(16)) == ("yolov8-face", "ultralytics")


def test_a_cube_has_the_order_of_the_other_levels():
    """At a stride of 8, eight values a cell make (8, 8, 8) for an input of 64x64."""
    for shapes, order in (([(8, 4, 4), (8, 2, 2)], Order.PLANES), ([(4, 4, 8), (2, 2, 8)], Order.CELLS)):
        named = dict(zip("abc", [(8, 8, 8), *shapes], strict=True))
        levels = levels_of(OutputLayout(named, dict.fromkeys(named, frozenset()), None, Settings()), Size(64, 64))
        assert levels.parts[0][0].order is order


def test_logits_are_not_passed_off_as_probabilities(find):
    logits = np.zeros((6, 168))
    logits[:, 0] = (*CENTRE, *SIDES, -3, 2.2)
    with pytest.raises(InputError, match="not probabilities"):
        find("ultralytics", ending("BinaryOp", [logits]), labels=["a", "b"])


def test_yolov5_with_masks():
    [head] = heads_of(ending("BinaryOp", [(504, 5 + 2 + 32), (32, 16, 32)]))
    assert (head.task.value, head.classes, head.prototypes) == ("segment", 2, "o1")
