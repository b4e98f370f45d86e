"""`pull`, against a stand-in for the hub that holds a narrow ResNet-18 of made-up weights."""

import json
import os
import shutil
import subprocess
import sys

import huggingface_hub
import ncnn
import numpy as np
import platformdirs
import pytest
import safetensors.numpy
from click.testing import CliRunner
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import ncnnpy
from ncnnpy.cli import main
from ncnnpy.zoo.pull import pull
from ncnnpy.zoo.resnet import resnet18

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CLASSES = 12
SIDE = 64


def made_up_state():
    random = np.random.default_rng(0)
    state = {}

    def add(conv, norm, inputs, outputs, kernel):
        state[f"{conv}.weight"] = random.normal(0, inputs**-0.5 / kernel, (outputs, inputs, kernel, kernel))
        for part in ("weight", "running_var"):
            state[f"{norm}.{part}"] = random.uniform(0.5, 1.5, outputs)
        for part in ("bias", "running_mean"):
            state[f"{norm}.{part}"] = random.normal(0, 0.1, outputs)

    add("conv1", "bn1", 3, 4, 7)
    for stage, inputs, outputs in [(1, 4, 4), (2, 4, 8), (3, 8, 12), (4, 12, 16)]:
        for block in (0, 1):
            name = f"layer{stage}.{block}"
            add(f"{name}.conv1", f"{name}.bn1", outputs if block else inputs, outputs, 3)
            add(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", inputs, outputs, 1)
    state["fc.weight"], state["fc.bias"] = random.normal(0, 0.05, (CLASSES, 16)), random.normal(0, 0.1, CLASSES)
    return {name: array.astype(np.float32) for name, array in state.items()}


STATE = made_up_state()


def by_the_paper(x):
    """ResNet-18's probabilities, straight from its definition."""

    def windows(x, kernel, stride):
        padded = np.pad(x, [(0, 0), (kernel // 2,) * 2, (kernel // 2,) * 2])
        return sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]

    def conv_norm(x, conv, norm, stride=1):
        weight = STATE[f"{conv}.weight"]
        y = np.einsum("chwij,ocij->hwo", windows(x, weight.shape[-1], stride), weight)
        y = (y - STATE[f"{norm}.running_mean"]) / np.sqrt(STATE[f"{norm}.running_var"] + 1e-5)
        return (y * STATE[f"{norm}.weight"] + STATE[f"{norm}.bias"]).transpose(2, 0, 1)

    x = windows(conv_norm(x, "conv1", "bn1", 2).clip(0), 3, 2).max((3, 4))
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in STATE else 1
        y = conv_norm(conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0), f"{name}.conv2", f"{name}.bn2")
        x = (y + (conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x)).clip(0)
    odds = np.exp(STATE["fc.weight"] @ x.mean((1, 2)) + STATE["fc.bias"])
    return odds / odds.sum()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder that stands in for Hugging Face. The user's cache is `cache` beside it."""
    hub = tmp_path / "hub"
    timm, names = hub / "timm/resnet18.a1_in1k", hub / "microsoft/resnet-50"
    timm.mkdir(parents=True)
    names.mkdir(parents=True)
    config = {"input_size": [3, SIDE, SIDE], "mean": MEAN.tolist(), "std": STD.tolist()}
    (timm / "config.json").write_text(json.dumps({"pretrained_cfg": config}))
    labels = {index: f"thing {index}" for index in map(str, range(CLASSES))}
    (names / "config.json").write_text(json.dumps({"id2label": labels}, sort_keys=True))
    safetensors.numpy.save_file(STATE, timm / "model.safetensors")

    def download(repository, file):
        if not (hub / repository / file).exists():
            raise ConnectionError("no route to the hub")
        return str(hub / repository / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *names, **options: tmp_path / "cache")
    return hub


def test_the_wheel_computes_the_same_network_from_the_converted_files(tmp_path):
    model = resnet18(STATE)
    (tmp_path / "a.param").write_bytes(model.param())
    (tmp_path / "a.bin").write_bytes(model.bin())
    x = np.random.default_rng(1).normal(size=(3, 70, 61)).astype(np.float32)
    with ncnn.Net() as net:
        net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
        assert net.load_param(str(tmp_path / "a.param")) == net.load_model(str(tmp_path / "a.bin")) == 0
        with net.create_extractor() as extractor:
            extractor.input("input", ncnn.Mat(x).clone())
            np.testing.assert_allclose(np.array(extractor.extract("prob")[1]), by_the_paper(x), rtol=1e-4)


def test_a_pulled_model_runs_by_name_with_no_flags(hub, tmp_path):
    pixels = np.random.default_rng(2).integers(0, 256, (SIDE, SIDE + 20, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    expected = by_the_paper(((pixels[:, 10:-10] / 255 - MEAN) / STD).transpose(2, 0, 1))

    assert CliRunner().invoke(main, ["pull", "ResNet18"]).exit_code == 0
    result = CliRunner().invoke(main, ["run", "resnet18", str(tmp_path / "photo.png"), "--device", "cpu", "--json"])

    assert "assuming" not in result.stderr
    assert json.loads(result.stdout)["classes"] == [
        {"index": index, "label": f"thing {index}", "score": pytest.approx(expected[index], rel=1e-4)}
        for index in np.argsort(-expected)[:5]
    ]


def test_programs_find_a_pulled_model_by_name_unless_they_have_one_of_that_name(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ncnnpy.ModelError, match="ncnnpy pull resnet18"):
        ncnnpy.load("resnet18", device="cpu")
    pull("resnet18")
    (tmp_path / "resnet18").mkdir()
    assert ncnnpy.load("ResNet18", device="cpu").outputs == ["prob"]
    assert ncnnpy.Predictor("resnet18", device="cpu").net.outputs == ["prob"]

    (tmp_path / "resnet18/own.param").write_text("7767517\n1 1\nInput in 0 1 own\n")
    assert ncnnpy.Predictor("resnet18", device="cpu").net.outputs == ["own"]


def test_a_model_not_yet_pulled_says_how_to_get_it(hub):
    result = CliRunner().invoke(main, ["run", "resnet18", "photo.png"])
    assert result.exit_code == 1
    assert "ncnnpy pull resnet18" in result.stderr


@pytest.mark.parametrize(("content", "words"), [(None, "no route to the hub"), (b"<html>", "damaged")])
def test_a_failed_pull_leaves_nothing(hub, tmp_path, content, words):
    weights = hub / "timm/resnet18.a1_in1k/model.safetensors"
    weights.unlink()
    if content:
        weights.write_bytes(content)
    result = CliRunner().invoke(main, ["pull", "resnet18"])
    assert result.exit_code == 1
    assert words in result.stderr
    assert not (tmp_path / "cache").exists()


def test_the_real_client_takes_the_files_from_its_cache_when_offline(hub, tmp_path):
    for repository in hub.glob("*/*"):
        cached = tmp_path / f"hub-cache/models--{repository.parent.name}--{repository.name}"
        shutil.copytree(repository, cached / "snapshots" / (commit := "0" * 40))
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(commit)
    folders = {"HF_HUB_CACHE": "hub-cache", "HF_HOME": "hub-home", "XDG_CACHE_HOME": "cache", "HOME": "home"}
    environment = os.environ | {name: str(tmp_path / folder) for name, folder in folders.items()}
    command = [sys.executable, "-m", "ncnnpy", "pull", "resnet18"]
    param = subprocess.check_output(command, env=environment | {"HF_HUB_OFFLINE": "1"}, text=True).strip()
    assert param.startswith(str(tmp_path))
    assert ncnnpy.load(param, device="cpu").outputs == ["prob"]
