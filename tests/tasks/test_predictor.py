import numpy as np
import pytest
from PIL import Image

import ncnnpy
from ncnnpy import InputError, ModelError
from ncnnpy.settings.settings import Fit, Size, TaskName
from ncnnpy.settings.ultralytics import metadata_beside
from tests.tasks.made_up import constant_model, noise, predictor, write_model

MEANS = ["Input in 0 1 in", "Pooling means 1 1 in out 0=1 4=1"]
METADATA = "task: classify\nimgsz:\n- 4\n- 6\nnames:\n  0: red\n  1: green\n  2: 'no'\n"
PIXELS = noise(4, 6)


@pytest.fixture
def means(tmp_path):
    return write_model(tmp_path, MEANS)


def test_a_picture_may_come_in_any_form(tmp_path, means):
    image = Image.fromarray(PIXELS)
    image.save(tmp_path / "a.png")
    predict = predictor(means, task="embed", norm=1)
    for source in (PIXELS, image, tmp_path / "a.png", str(tmp_path / "a.png"), {"in": image}):
        np.testing.assert_allclose(predict(source).to_json()["vector"], PIXELS.mean(axis=(0, 1)), rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "words"),
    [(PIXELS / 255, "uint8 or uint16"), (PIXELS.transpose(2, 0, 1), r"not \(3, 4, 6\)"), (7, "not int")],
)
def test_what_is_no_picture_is_refused(means, source, words):
    with pytest.raises(InputError, match=words):
        predictor(means)(source)


@pytest.mark.parametrize(("settings", "words"), [({"cnof": 1}, "did you mean conf"), ({"conf": 25}, "conf: .*0 and 1")])
def test_a_bad_setting_is_named(means, settings, words):
    with pytest.raises(InputError, match=words):
        predictor(means, **settings)


def test_a_model_is_found_by_its_bin_or_its_folder(tmp_path, means):
    (tmp_path / "model.pnnx.param").touch()
    for model in (tmp_path, tmp_path / "model.bin", ncnnpy.load(means, device="cpu")):
        assert predictor(model).net.outputs == ["out"]
    write_model(tmp_path, MEANS, name="other")
    with pytest.raises(ModelError, match=r"model\.param, other\.param"):
        predictor(tmp_path)


def test_flags_beat_the_card_which_beats_the_metadata(tmp_path, means):
    def best(**settings):
        return predictor(means, **settings)(np.full((9, 9, 3), (9, 5, 1), np.uint8)).classes[0].label

    (tmp_path / "metadata.yaml").write_text(METADATA)
    settings = metadata_beside(means)
    assert (settings.size, settings.fit, settings.task) == (Size(width=6, height=4), Fit.CROP, TaskName.CLASSIFY)
    assert best() == "red"
    (tmp_path / "model.card.toml").write_text('version = 1\npixel = "bgr"')
    assert (best(), best(pixel="rgb")) == ("no", "red")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("task: [", "not valid YAML"),
        ("task: !!python/name:os.getcwd\nimgsz: 8", "not valid YAML"),
        ("", "lacks the task"),
        (METADATA.replace("classify", "dance"), "dance"),
        (METADATA.replace("1: green", "5: green"), "lacks class 1"),
        (METADATA.replace("- 4", "- [4]"), "plain list"),
    ],
)
def test_bad_metadata_is_named_with_its_fault(tmp_path, means, text, words):
    (tmp_path / "metadata.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"metadata\.yaml.*{words}"):
        predictor(means)


def test_a_saved_card_leaves_nothing_to_guess(tmp_path):
    model = write_model(tmp_path, ["Input in 0 1 in 0=5 1=3 2=3", MEANS[1]])
    (tmp_path / "model.card.toml").write_text('version = 1\n[about]\nsource = "here"')
    first = predictor(model, labels=["a", "b", "c"], mean=(1, 2.5, 3))
    answer = first(PIXELS).to_json()
    assert {'size = "5x3"', 'source = "here"'} <= set(first.save_card().read_text().splitlines())
    second = predictor(model)
    assert (second(PIXELS).to_json(), second.notes) == (answer, [])


def test_the_size_that_reshapes_fix_is_found_and_no_other_is_taken(tmp_path):
    lines = ["Input in 0 1 in", "Pooling p 1 1 in p 1=8 2=8 5=1", "Reshape r 1 1 p out 0=169 1=3"]
    predict = predictor(write_model(tmp_path, lines))
    assert predict(PIXELS).outputs["out"].shape == (3, 169)
    assert 'size = "104x104"' in predict.save_card(tmp_path / "saved.toml").read_text()
    assert "suit no other --task: classify, detect" in predict.notes[-1]
    with pytest.raises(InputError, match="built for 104x104"):
        predictor(tmp_path, size=64, task="raw")(PIXELS)


@pytest.mark.parametrize("alphabet", ["a\n\u3000\nb\n \n", "a\r\n\u3000\r\nb", "<blank>\na\n\u3000\nb\n \n"])
def test_text_merges_repeats_and_drops_blanks(tmp_path, alphabet):
    model = constant_model(tmp_path, {"out": np.eye(5)[[1, 1, 0, 1, 4, 3, 3, 2, 0]] * 0.75 + 0.05})
    (tmp_path / "keys.txt").write_bytes(alphabet.encode())
    result = predictor(model, task="text", labels=tmp_path / "keys.txt", pixel="rgb")(PIXELS)
    assert result.to_json() == {"task": "text", "text": "aa b\u3000", "score": pytest.approx(0.8), "doubts": []}
    (tmp_path / "keys.txt").unlink()
    with pytest.raises(InputError, match="needs --labels"):
        predictor(model, task="text")(PIXELS)


def test_an_inner_blob_can_be_the_embedding(tmp_path):
    model = write_model(tmp_path, [*MEANS, "Softmax prob 1 1 out prob"])
    np.testing.assert_allclose(
        predictor(model, task="embed", blob="out", norm=1)(PIXELS).vector, PIXELS.mean((0, 1)), rtol=1e-6
    )
