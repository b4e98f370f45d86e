import shutil

import numpy as np
import pytest
from PIL import Image

from ncnnpy.errors import InputError, ModelError
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.result import table_of
from tests.tasks.chain.made_up import COLOURS, page, write_finder, write_namer, write_reader
from tests.tasks.made_up import constant_model, predictor


@pytest.fixture
def finder(tmp_path):
    return write_finder(tmp_path)


@pytest.fixture
def reader(tmp_path):
    return write_reader(tmp_path)


@pytest.fixture
def namer(tmp_path):
    return write_namer(tmp_path)


@pytest.mark.parametrize("degrees", [0, 20, -90])
def test_a_page_is_read_in_order_at_any_angle(finder, reader, degrees):
    result = predictor(finder, then=reader)(page("rgb", "bb bgr", "grg").rotate(degrees, Image.Resampling.BILINEAR))
    answer = result.to_json()
    assert (result.text, answer["text"], answer["doubts"]) == ("rgb\nbbgr\ngrg",) * 2 + ([],)
    assert sorted(box["then"]["text"] for box in answer["boxes"]) == ["bbgr", "grg", "rgb"]
    assert table_of(result) == [("rgb",), ("bbgr",), ("grg",)]


def test_a_page_that_reads_better_upside_down_is_turned(finder, reader):
    """This reader looks only at the upper half of a line's core."""
    reader.write_text(reader.read_text().replace("1=14", "1=10"))
    pixels = np.array(page("rgb", "bgr", "gbg"))
    for row in range(3):
        pixels[66 + 50 * row :][:6, 50:122] = COLOURS[" "]
    predict = predictor(finder, then=reader)
    assert predict(pixels).text == predict(pixels[::-1, ::-1]).text == "rgb\nbgr\ngbg"


def test_an_empty_page_has_empty_text(finder, reader):
    assert predictor(finder, then=reader)(page()).to_json() == {"task": "detect", "boxes": [], "text": "", "doubts": []}


def test_crops_of_like_proportions_are_one_batch(finder, reader, monkeypatch):
    predict, batches, run = predictor(finder, then=reader), [], ModelRunner.run_batch
    predict(page())
    monkeypatch.setattr(ModelRunner, "run_batch", lambda *x: batches.append((len(x[1]), x[3])) or run(*x))
    predict(page("rg", "rgb", "rgbrgb", "rgbrgbr"))
    assert sorted(batches) == [(1, (256, 256)), (2, (128, 32)), (2, (256, 32))]


def test_spare_crops_that_fill_a_gpus_batch_change_no_answer(finder, reader, monkeypatch, exact_target):
    monkeypatch.setattr("ncnnpy.tasks.chain.chain.HOSTS", ())
    predict = predictor(finder, then=reader, device=exact_target[0], precision=exact_target[1])
    assert predict(page("rgb", "gbr", "brg")).text == "rgb\ngbr\nbrg"


def test_each_box_gets_its_class_in_the_table_and_in_the_drawing(finder, namer):
    predict = predictor(finder, then=namer)
    result = predict(picture := page("ggg", "bbb"))
    assert [box.then.classes[0].label for box in sorted(result.boxes, key=lambda x: x.xyxy[1])] == ["green", "blue"]
    assert {row[-1].split()[0] for row in table_of(result)} == {"green", "blue"}
    assert "text" not in result.to_json()
    assert result.draw() != predictor(finder, task="detect")(picture).draw()


@pytest.mark.parametrize("degrees", [0, 30])
def test_points_come_back_in_pixels_of_the_picture(finder, tmp_path, degrees):
    second = constant_model(tmp_path, {"out": np.array([0.5, 0.5, 1, 0.5])})
    (tmp_path / "model.card.toml").write_text('version = 1\ntask = "pose"\nkeypoints = [2, 2]\nsize = 8')
    picture = page("", "rrrr").rotate(degrees, center=(98, 116))
    result = predictor(finder, then=second)(picture)
    [inner] = result.boxes[0].then.boxes
    # The box is 113 long, and the crop 1.3 times that.
    end = (98 + 73.5 * np.cos(np.radians(degrees)), 116 - 73.5 * np.sin(np.radians(degrees)))
    np.testing.assert_allclose(np.array(inner.keypoints)[:, :2], [(98, 116), end], atol=2)
    assert result.doubts == [f"{second}: {doubt}" for doubt in result.boxes[0].then.doubts] != []
    assert predictor(finder, then=second)(page()).doubts == result.doubts


def test_a_saved_card_names_the_second_model_from_its_own_folder(finder, namer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    predict = predictor(finder, then="namer")
    predict(page("rr"))
    assert 'then = "../namer"' in predict.save_card().read_text()
    monkeypatch.chdir(tmp_path.parent)
    assert predictor(finder)(page("rr")).boxes[0].then.classes[0].label == "red"
    assert predictor(finder, then="")(page("rr")).task == "image"


def test_a_chain_goes_on_through_cards_but_not_in_a_circle(finder, namer, tmp_path):
    card = shutil.copytree(finder.parent, tmp_path / "middle") / "model.card.toml"
    card.write_text(card.read_text() + '\nthen = "../namer"')
    [box] = predictor(finder, then=card.parent)(page("", "bbb")).boxes
    [inner] = box.then.boxes
    assert (inner.xyxy, inner.then.classes[0].label) == (pytest.approx(box.xyxy, abs=2), "blue")
    card.write_text(card.read_text().replace("../namer", "."))
    with pytest.raises(InputError, match="no end"):
        predictor(finder, then=card.parent)


def test_what_cannot_be_chained_is_refused(finder, reader, namer, tmp_path):
    with pytest.raises(InputError, match="needs boxes, but the first model's task is classify"):
        predictor(namer, then=namer)(page())
    with pytest.raises(InputError, match="needs one picture"):
        predictor(finder, then=namer)({"in": np.zeros((3, 8, 8), np.float32)})
    with pytest.raises(ModelError, match=r"absent\.param"):
        predictor(finder, then=tmp_path / "absent.param")
    with pytest.raises(InputError, match="not a Predictor"):
        predictor(finder, then=predictor(namer))
    reader.with_name("model.card.toml").unlink()
    with pytest.raises(InputError, match="list of characters"):
        predictor(finder, then=reader)(page())
