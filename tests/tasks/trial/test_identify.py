"""What is known of a model with no flags: from the catalogue, from a trial, or with a doubt."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from ncnnpy import catalog
from ncnnpy.cli import main
from ncnnpy.layers.fingerprint import fingerprint
from ncnnpy.layers.model import read_model
from ncnnpy.settings import recipes
from ncnnpy.settings.card import about, read_card
from ncnnpy.tasks.trial import identify, samples
from tests.tasks.made_up import predictor, write_model

COLOUR, COLOURS_CLASS = (20, 200, 90), 7
PICTURE = np.full((8, 8, 3), COLOUR, np.uint8)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PICTURE).save("in.png")


def classifier(folder, recipe, count=1000, knows_samples=True):
    """It picks the class whose mean colour is nearest, which works only for pixels that are made by `recipe`."""
    known = {COLOURS_CLASS: COLOUR, 1: (255, 0, 255), 2: (0, 0, 0), 3: (0, 90, 200)}
    if knows_samples:
        known |= {652: samples.portrait().colour.mean((0, 1)), 967: samples.espresso().colour.mean((0, 1))}
    weights, biases = np.zeros((count, 3)), np.full(count, -1e4)
    for index, colour in known.items():
        levels = np.array(colour)[:: -1 if recipe.pixel.value == "bgr" else 1] - recipe.mean
        row = index + count // 1001
        weights[row], biases[row] = levels / recipe.norm / 50, -levels @ levels / 100
    lines = ["Input in 0 1 in", "Pooling p 1 1 in p 0=1 4=1", f"InnerProduct f 1 1 p out 0={count} 1=1 2={3 * count}"]
    param = write_model(folder, lines)
    param.with_suffix(".bin").write_bytes(bytes(4) + np.float32([*weights.ravel(), *biases]).tobytes())
    return param


def command(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--device", "cpu"])
    assert result.exit_code == 0, result.stderr
    return result


@pytest.mark.parametrize("recipe", [recipes.BGR_CAFFE, recipes.RGB_IMAGENET, recipes.RGB_SIGNED, recipes.BGR_UNIT])
@pytest.mark.parametrize("count", [1000, 1001])
def test_a_trial_finds_the_pixels(tmp_path, recipe, count):
    predict = predictor(classifier(tmp_path, recipe, count))
    result = predict(PICTURE)
    assert (result.classes[0].index, result.doubts) == (COLOURS_CLASS + count - 1000, [])
    assert "confirmed" in predict.notes[0]
    assert read_card(predict.save_card()).pixel is recipe.pixel


@pytest.mark.parametrize("count", [10, 1000])
def test_what_no_trial_confirms_is_doubted_in_every_answer_and_told_once(tmp_path, count):
    predict = predictor(classifier(tmp_path, recipes.BGR_CAFFE, count, knows_samples=False))
    first, second = predict([PICTURE, PICTURE])
    assert len(first.doubts) == 1
    assert first.doubts == second.doubts == predict(PICTURE).to_json()["doubts"]
    assert sum(first.doubts[0] in note for note in predict.notes) == 1


def test_one_flag_of_the_three_leaves_the_others_at_their_defaults(tmp_path):
    predict = predictor(classifier(tmp_path, recipes.BGR_CAFFE), pixel="bgr")
    assert predict(PICTURE).doubts == []
    card = read_card(predict.save_card())
    assert (card.mean, card.norm) == ((0,), (1 / 255,))


def test_a_model_is_tried_once_and_a_damaged_cache_is_passed_over(tmp_path, monkeypatch):
    param, trials, real = classifier(tmp_path, recipes.BGR_CAFFE), [], identify.identify
    monkeypatch.setattr(identify, "identify", lambda runner: trials.append(1) or real(runner))
    answer = predictor(param)(PICTURE).to_json()
    assert (predictor(param)(PICTURE).to_json(), len(trials)) == (answer, 1)
    [file] = tmp_path.glob("cache/ncnnpy/verdicts/*")
    file.write_text("[1")
    assert (predictor(param)(PICTURE).to_json(), len(trials)) == (answer, 2)


def listed(monkeypatch, folder, param, settings):
    monkeypatch.setattr(catalog, "CARDS", folder)
    found = fingerprint(read_model(param, None))
    (folder / "listed.toml").write_text(f'version = 1\n{settings}\n[about]\nfingerprints = ["{found}"]')


def test_the_catalogue_goes_before_a_trial_and_after_flags(tmp_path, monkeypatch):
    param = classifier(tmp_path, recipes.BGR_CAFFE, 10, knows_samples=False)
    listed(monkeypatch, tmp_path, param, 'task = "classify"\npixel = "bgr"\nmean = [104, 117, 123]\nnorm = 1')
    result = predictor(param)(PICTURE)
    assert (result.classes[0].index, result.doubts) == (COLOURS_CLASS, [])
    card = read_card(predictor(param, pixel="rgb").save_card())
    assert (card.task.value, card.pixel.value, card.mean) == ("classify", "rgb", None)


def test_bench_and_inspect_take_the_size_from_the_catalogue(tmp_path, monkeypatch):
    listed(monkeypatch, tmp_path, param := classifier(tmp_path, recipes.BGR_CAFFE), 'size = "12x7"')
    assert json.loads(command("bench", param, "--runs", "1", "--json").stdout)["inputs"] == {"in": [3, 7, 12]}
    assert "(3, 7, 12)" in command("inspect", param).stdout


def test_a_job_makes_a_result_again_when_its_guesses_change(tmp_path, monkeypatch):
    job = ["run", param := classifier(tmp_path, recipes.BGR_CAFFE, 10, knows_samples=False), "in.png", "-o", "r.jsonl"]
    command(*job)
    assert "finished before" in command(*job).stderr
    listed(monkeypatch, tmp_path, param, 'task = "classify"\npixel = "bgr"\nmean = [104, 117, 123]\nnorm = 1')
    command(*job)
    assert json.loads((tmp_path / "r.jsonl").read_text())["classes"][0]["index"] == COLOURS_CLASS


def test_a_fingerprint_goes_by_the_layers_and_the_weights_and_never_changes(tmp_path):
    lines = ["Input in 0 1 in", "InnerProduct f 1 1 in out 0=1 2=3"]
    param, found = write_model(tmp_path, lines), []
    for text, weights in [
        (param.read_text(), [1, 2, 3]),
        (param.read_text().replace(" f ", "\tother ").replace("0=1 2=3", "2=3  0=1"), [1, 2, 3]),
        (param.read_text(), [1, 2, 4]),
    ]:
        found.append(fingerprint(read_model(text.encode(), bytes(4) + np.float32(weights).tobytes())))
    assert found[0] == found[1] == "49fd04dc7c415b1aa1dcca433f11a25d" != found[2]


def test_identify_ranks_the_recipes_and_saves_the_best(tmp_path):
    param = classifier(tmp_path, recipes.BGR_CAFFE)
    found = json.loads(command("identify", param, "in.png", "--json").stdout)
    assert len(found["trial"]) == len(recipes.USUAL)
    assert found["trial"][0]["settings"]["mean"] == found["settings"]["mean"] == [104, 117, 123]
    assert f" {COLOURS_CLASS} " in found["trial"][0]["answer"]
    assert "an ImageNet classifier" in command("identify", param, "--save-card").stdout
    assert read_card(tmp_path / "model.card.toml").mean == (104, 117, 123)


def test_each_card_of_the_catalogue_is_whole_and_credited():
    seen = []
    for card in catalog.CARDS.glob("*.toml"):
        settings, credit = read_card(card), about(card)
        assert all(credit[key] for key in ("description", "source", "license")), card
        if "pull" in credit and (settings.then or "converter" in credit["pull"]):
            continue  # It describes no model of its own.
        assert settings.task, card
        assert recipes.has_recipe(settings), card
        assert credit["fingerprints"], card
        seen += credit["fingerprints"]
    assert len(seen) == len(set(seen)) > 0
