"""Made-up detectors that give chosen boxes for the test scene, and what the trial makes of them."""

import dataclasses

import numpy as np
import pytest

from ncnnpy.settings import recipes
from ncnnpy.settings.settings import Pixel, Size
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detect
from ncnnpy.tasks.detection.heads.yolov5 import ANCHORS
from ncnnpy.tasks.detection.scene import SIDE, in_scene, judge
from ncnnpy.tasks.task import PASS
from ncnnpy.tasks.task_runner import TaskRunner
from ncnnpy.tasks.trial import samples
from tests.tasks.made_up import constant_model, logit, noise, predictor, write_model

FACES, PEOPLE = (in_scene(box).reshape(3, 4) for box in (samples.FACE_BOX, samples.PERSON_BOX))
PICTURE = noise(32, 32)
SMALL, CELLS = 160, 400 + 100 + 25


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def decoded(folder, boxes, classes, index=0, side=SMALL, cells=CELLS):
    """As Ultralytics exports it."""
    columns = np.zeros((cells, 4 + classes))
    columns[:3, :4] = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) * side / SIDE
    columns[range(3), np.add(4, index)] = 0.9
    return constant_model(folder, {"out": columns.T})


def anchored(folder, anchors):
    """YOLOv5 by level, trained with these anchors. The largest person is on the coarsest level."""
    levels = {stride: np.full((3, 6, SIDE // stride, SIDE // stride), -20.0) for stride in (32, 16, 8)}
    chosen = np.reshape(anchors, (3, 3, 2))[[2, 2, 1], [2, 1, 1]]
    for box, stride, index, anchor in zip(PEOPLE, (32, 32, 16), (2, 1, 1), chosen, strict=True):
        (column, row), offset = np.divmod((box[:2] + box[2:]) / 2 / stride, 1)
        values = [*(offset + 0.5) / 2, *np.sqrt((box[2:] - box[:2]) / anchor) / 2, 0.9, 1]
        levels[stride][index, :, int(row), int(column)] = logit(np.array(values))
    return constant_model(folder, {f"s{stride}": x.reshape(18, *x.shape[2:]) for stride, x in levels.items()})


@pytest.mark.parametrize(
    ("boxes", "classes", "index", "label"),
    [
        (FACES, 1, 0, "face"),
        (PEOPLE, 1, 0, "person"),
        (PEOPLE, 80, 0, "person"),
        (PEOPLE, 20, 14, "person"),
        (PEOPLE, 20, 3, "class 3"),
        (FACES, 2, 1, "class 1"),
    ],
)
def test_classes_are_named_by_what_the_model_finds(tmp_path, boxes, classes, index, label):
    model = decoded(tmp_path, boxes, classes, index)
    for _ in ("tried", "recalled"):
        result = predictor(model, size=SMALL)(PICTURE)
        assert (result.boxes[0].label, result.doubts) == (label, [])


@pytest.mark.parametrize("flags", [{}, {"task": "detect", "head": "ultralytics", "mean": 0}])
def test_cocos_names_are_in_doubt_if_a_person_is_another_class(tmp_path, flags):
    [doubt] = predictor(decoded(tmp_path, PEOPLE, 80, 7), size=SMALL, **flags)(PICTURE).doubts
    assert "--labels" in doubt


@pytest.mark.parametrize(("cup", "is_doubted"), [(41, False), (45, False), (12, True)])
def test_cocos_names_are_in_doubt_if_a_cup_is_another_class(tmp_path, cup, is_doubted):
    boxes = np.vstack([PEOPLE[:2], (450, 90, 600, 240)])
    assert bool(predictor(decoded(tmp_path, boxes, 80, [0, 0, cup]), size=SMALL)(PICTURE).doubts) == is_doubted


def test_a_detector_of_other_things_is_in_doubt_and_unnamed(tmp_path):
    result = predictor(decoded(tmp_path, FACES + 120, 1), size=SMALL)(PICTURE)
    assert (result.boxes[0].label, len(result.doubts)) == ("class 0", 1)


@pytest.mark.parametrize(
    ("classes", "usual", "swapped", "pixel", "is_doubted"),
    [
        (3, 0.8, 0.75, Pixel.RGB, False),
        (3, 0.8, 0.82, Pixel.RGB, False),
        (3, 0.8, 0.86, Pixel.RGB, True),
        (3, 0.7, 0.86, Pixel.BGR, False),
        (3, 0.48, 0.54, Pixel.BGR, False),
        (1, 0.8, 0.86, Pixel.BGR, False),
    ],
)
def test_the_less_usual_order_of_colours_must_win_clearly(
    tmp_path, monkeypatch, classes, usual, swapped, pixel, is_doubted
):
    def score(task):
        given = task.settings.given
        is_unit = (given.mean, given.norm) == (recipes.RGB_UNIT.mean, recipes.RGB_UNIT.norm)
        return is_unit * (usual if given.pixel is Pixel.RGB else swapped)

    monkeypatch.setattr(Detect, "score", score)
    tasks = TaskRunner(decoded(tmp_path, PEOPLE, classes), note=print, device="cpu", size=SMALL)
    doubts = tasks.predict(PICTURE).doubts
    assert (tasks.settings.settled.pixel, ["RGB and BGR" in x for x in doubts]) == (pixel, [True] * is_doubted)


@pytest.mark.parametrize("anchors", ANCHORS[:2], ids=["YOLOv5", "YOLOv7"])
def test_the_anchors_that_fit_are_chosen(tmp_path, anchors):
    result = predictor(anchored(tmp_path, anchors), size=SIDE)(noise(SIDE, SIDE))
    np.testing.assert_allclose(sorted(box.xyxy for box in result.boxes), sorted(PEOPLE.tolist()), atol=0.1)
    assert result.doubts == []


@pytest.mark.parametrize("flags", [{}, {"task": "detect", "head": "yolov5", "mean": 0, "labels": "person"}])
def test_unknown_anchors_are_in_doubt(tmp_path, flags):
    assert predictor(anchored(tmp_path, np.multiply(ANCHORS[0], 0.6)), size=SIDE, **flags)(PICTURE).doubts


@pytest.mark.parametrize(("declared", "side"), [("", 640), ("0=60 1=60 2=3", 640), ("0=320 1=320 2=3", 320)])
def test_a_large_photo_is_seen_at_the_models_size_or_its_familys(tmp_path, declared, side):
    levels = [f"Convolution c{n} 1 1 in{n} out{n} 0=18 1=1 3={n} 6=54" for n in (8, 16, 32)]
    lines = [f"Input in 0 1 in {declared}", "Split split 1 3 in in8 in16 in32", *levels]
    tasks = TaskRunner(write_model(tmp_path, lines, bytes(3 * (4 + 4 * 54))), note=print, device="cpu")
    tasks.predict(noise(1500, 2000))
    assert tasks.settings.settled.size == Size(side, side)


def boxes_at(places, **more):
    return [Box(0, "", 0.9, tuple(place), **more) for place in places]


def test_the_judge_passes_only_boxes_in_their_places():
    def passes(boxes):
        return judge(boxes).score >= PASS

    middles = np.tile((FACES[:, :2] + FACES[:, 2:]) / 2, 2)
    assert passes(boxes_at(FACES))
    assert passes(boxes_at(FACES[:1]))
    assert not passes([])
    assert not passes(boxes_at(FACES[2:]))
    assert not passes(boxes_at(middles + (FACES - middles) * 1.3))
    assert not passes(boxes_at([*FACES[:2], FACES[2] + 8]))
    assert not passes(boxes_at([*FACES, *((x, 0, x + 9, 9) for x in (0, 10, 20))]))
    assert not passes([*boxes_at(FACES), *(Box(n, "", 0.5, (0, 0, 9, 9)) for n in range(1, 10))])


def test_the_judge_checks_keypoints():
    points, [box] = np.insert(in_scene(samples.FACE_POINTS)[0], 2, 1, axis=1).tolist(), boxes_at(FACES[:1])
    right, mixed = (judge([dataclasses.replace(box, keypoints=tuple(x))]).score for x in (points, points[::-1]))
    assert mixed < PASS < judge([box]).score < right
