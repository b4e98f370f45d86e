import numpy as np
import pytest

from ncnnpy.errors import InputError
from ncnnpy.tasks.points.alignment import aligned
from ncnnpy.tasks.points.points import Points
from ncnnpy.tasks.trial import samples
from tests.tasks.chain.made_up import page, write_finder
from tests.tasks.made_up import FP32, constant_model, floats, noise, predictor, write_model

PICTURE = noise(100, 200)
UPPER_BODY = ("nose", "left eye", "right eye", "left ear", "right ear", "left shoulder", "right shoulder")


def heat_maps(shares, count=17):
    """For an input of 192x256, with a bell at each of these places."""
    ys, xs = np.mgrid[:64, :48]
    bells = [np.exp(-((xs - 48 * x) ** 2 + (ys - 64 * y) ** 2) / 8) for x, y in shares]
    return np.array(bells + [np.zeros((64, 48))] * (count - len(bells)))


def face(count=68):
    """Points on the portrait's features, in pixels, and the rest on an oval around them."""
    features = [samples.portrait_place(name) for name in samples.FACE_FEATURES]
    turns = np.linspace(0, 2 * np.pi, count - len(features))
    return np.vstack(
        [features, samples.portrait_place("face") + np.column_stack([95 * np.cos(turns), 100 * np.sin(turns)])]
    )


def test_heat_maps_give_each_peak_between_the_cells(tmp_path):
    shares = [samples.PORTRAIT_PLACES[name] for name in UPPER_BODY]
    result = predictor(constant_model(tmp_path, {"out": heat_maps(shares)}), size=(192, 256))(PICTURE)
    [box] = result.boxes
    assert (result.task, result.doubts, box.label, len(box.keypoints)) == ("pose", [], "person", 17)
    np.testing.assert_allclose(np.array(box.keypoints)[:7, :2], np.multiply(shares, (200, 100)), atol=0.1)
    assert [score > 0.9 for *_, score in box.keypoints] == [True] * 7 + [False] * 10


def test_heat_maps_in_another_order_are_doubted(tmp_path):
    maps = heat_maps([samples.PORTRAIT_PLACES[name] for name in reversed(UPPER_BODY)])
    assert predictor(constant_model(tmp_path, {"out": maps}), size=(192, 256))(PICTURE).doubts


@pytest.mark.parametrize(("count", "labels"), [(19, None), (17, list("abcdefghijklmnopq"))])
def test_maps_of_classes_are_not_heat_maps(tmp_path, count, labels):
    model = constant_model(tmp_path, {"out": heat_maps([(0.5, 0.5)], count)})
    assert predictor(model, size=(192, 256), labels=labels)(PICTURE).task == "segment"


@pytest.mark.parametrize(
    ("scale", "offset", "ends", "values"),
    [(1, 0, None, 2), (112, 0, None, 3), (2, -1, (-1, 1), 2), (1, -0.5, "-.5,.5", 2)],
)
def test_landmarks_come_as_shares_or_as_pixels(tmp_path, scale, offset, ends, values):
    shares = np.random.default_rng(0).uniform(0.1, 0.9, (68, values))
    model = constant_model(tmp_path, {"aux": np.zeros((4, 7, 7)), "out": (shares * scale + offset).ravel()})
    [box] = predictor(model, task="pose", size=112, pixel="rgb", range=ends)(PICTURE).boxes
    places = shares[:, :2] * (200, 100)
    np.testing.assert_allclose(box.keypoints, np.column_stack([places, np.ones(68)]), atol=1e-3)
    np.testing.assert_allclose(box.xyxy, [*places.min(axis=0), *places.max(axis=0)], atol=1e-3)


def test_a_meshs_second_output_is_the_logit_of_its_score(tmp_path):
    model = constant_model(tmp_path, {"flag": np.full((1, 1, 1), np.log(3)), "out": np.full((1, 1, 1404), 96.0)})
    [box] = predictor(model, task="pose", size=192, pixel="rgb")(PICTURE).boxes
    assert box.score == pytest.approx(0.75)
    assert box.keypoints[467] == pytest.approx((100, 50, 0.75))


@pytest.mark.parametrize(("flag", "is_doubted"), [(2, False), (-2, True)])
def test_a_mesh_that_says_there_is_no_face_is_doubted(tmp_path, flag, is_doubted):
    model = constant_model(tmp_path, {"flag": np.full(1, flag), "out": np.full(1404, 96.0)})
    assert bool(predictor(model, task="pose", size=192, pixel="rgb")(noise(300, 400)).doubts) == is_doubted


def spot_finder(folder, follows):
    """Gives 68 points in the middle of what is bright, or, if it does not follow, always where `spot` has that."""
    ys, xs = (np.mgrid[:32, :32] + 0.5) / 32
    weights = np.tile([xs, ys], (68, 1, 1)) * follows
    lines = ["Input in 0 1 in", "Reshape flat 1 1 in flat 0=-1", "Softmax shares 1 1 flat shares"]
    lines.append(f"InnerProduct out 1 1 shares out 0=136 1=1 2={weights.size}")
    biases = np.tile([0.3, 0.7], 68) * (not follows)
    return write_model(folder, lines, FP32 + floats(weights) + floats(biases))


def spot(side):
    ys, xs = (np.mgrid[:side, :side] + 0.5) / side
    return (255 * np.exp(-((xs - 0.3) ** 2 + (ys - 0.7) ** 2) / 0.02)).astype(np.uint8)[..., None].repeat(3, axis=2)


@pytest.mark.parametrize(
    ("follows", "side", "is_doubted"), [(True, 200, False), (False, 200, True), (False, 48, False)]
)
def test_a_faces_points_must_follow_a_picture_that_may_be_no_crop(tmp_path, follows, side, is_doubted):
    predict = predictor(spot_finder(tmp_path, follows), task="pose", size=32, pixel="gray", norm=0.04)
    for result in predict([spot(side)] * 2):
        np.testing.assert_allclose(result.boxes[0].keypoints[0][:2], (0.3 * side, 0.7 * side), atol=0.02 * side)
        assert ["--then" in doubt for doubt in result.doubts] == [True] * is_doubted
    assert sum("--then" in note for note in predict.notes) == is_doubted


def test_a_chain_takes_its_crops_on_trust(tmp_path):
    model = spot_finder(tmp_path, follows=False)
    model.with_suffix(".card.toml").write_text('version = 1\ntask = "pose"\nsize = 32\npixel = "gray"')
    result = predictor(write_finder(tmp_path), then=model)(page("rgb"))
    assert (len(result.boxes[0].then.boxes[0].keypoints), result.doubts) == (68, [])


def test_a_mesh_that_takes_any_size_runs_at_the_one_that_gives_one_vector(tmp_path):
    lines = ["Input in 0 1 in", "Pooling p 1 1 in p 1=32 2=32", "Convolution c 1 1 p c 0=1404 1=6 3=2 5=1 6=151632"]
    model = write_model(tmp_path, [*lines, "Flatten out 1 1 c out"], FP32 + floats([0] * 151632 + [48] * 1404))
    assert predictor(model, task="pose", pixel="rgb")(PICTURE).boxes[0].keypoints == ((50, 25, 1),) * 468


def test_an_average_face_that_ignores_the_picture_is_not_confirmed(tmp_path):
    shares = (face() - samples.portrait_place("face")) / 242 + 0.5
    assert predictor(constant_model(tmp_path, {"out": shares.ravel()}), size=112)(PICTURE).doubts


@pytest.mark.parametrize(("shift", "task"), [(0, "pose"), (30, "classify")])
def test_points_that_follow_the_features_are_landmarks_and_others_are_not(tmp_path, monkeypatch, shift, task):
    monkeypatch.setattr(Points, "on_portrait", lambda *_: (face() + shift, None))
    result = predictor(constant_model(tmp_path, {"out": np.full(136, shift / 100)}), size=112)(noise(112, 112))
    assert (result.task, bool(result.doubts)) == (task, task == "classify")


def test_the_points_of_anything_else_need_their_number(tmp_path):
    model = constant_model(tmp_path, {"out": np.full(40, 0.5)})
    result = predictor(model, size=64, task="pose", keypoints=(20, 2))(PICTURE)
    assert (len(result.boxes[0].keypoints), len(result.doubts)) == (20, 1)
    with pytest.raises(InputError, match="--keypoints"):
        predictor(model, size=64, task="pose")(PICTURE)


@pytest.mark.parametrize(("low", "high", "task"), [(0.1, 0.9, "pose"), (-3, 3, "classify")])
def test_42_values_are_a_hand_if_they_lie_in_the_picture(tmp_path, low, high, task):
    result = predictor(constant_model(tmp_path, {"out": np.linspace(low, high, 42)}), size=64)(PICTURE)
    assert (result.task, len(result.doubts)) == (task, 1)


def test_blazepose_has_a_logit_for_each_point(tmp_path):
    rows = np.tile([64, 128, 9, np.log(3), -9], (39, 1))
    model = constant_model(tmp_path, {"points": rows.ravel(), "world": np.zeros(117), "flag": np.zeros(1)})
    [box] = predictor(model)(PICTURE).boxes
    np.testing.assert_allclose(box.keypoints, [(50, 50, 0.75 * 0.5)] * 39, atol=1e-4)


@pytest.mark.parametrize(("size", "names"), [((192, 256), "xy"), ((192, 256), "yx"), ((256, 256), "xy")])
@pytest.mark.parametrize(("peak", "score"), [(0.8, 0.8), (30, 1)])
def test_simcc_gives_the_best_bin_on_each_axis(tmp_path, size, names, peak, score):
    shares = np.array([samples.PORTRAIT_PLACES[name] for name in UPPER_BODY])
    tables = {name: np.zeros((17, 2 * side)) for name, side in zip(names, size, strict=True)}
    for table, places in zip(tables.values(), shares.T, strict=True):
        table[range(7), np.rint(places * table.shape[1]).astype(int)] = peak
    result = predictor(constant_model(tmp_path, tables), size=size)(PICTURE)
    points = np.array(result.boxes[0].keypoints)
    assert (result.task, result.doubts) == ("pose", [])
    np.testing.assert_allclose(points[:7, :2], shares * (200, 100), atol=0.3)
    np.testing.assert_allclose(points[:, 2], [score] * 7 + [0] * 10, atol=0.03)


def test_alignment_undoes_a_turn_and_a_zoom():
    usual = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
    window = aligned(2 * (usual - 56)[:, ::-1] * (-1, 1) + (300, 200))
    assert window.size == (224, 224)
    assert (*window.centre, window.angle) == pytest.approx((300, 200, np.pi / 2))
