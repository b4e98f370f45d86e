"""Llama and Whisper, pulled from a stand-in for the hub: the wheel must compute what their definitions say."""

import json
import math
import struct

import huggingface_hub
import ncnn
import numpy as np
import platformdirs
import pytest
from click.testing import CliRunner
from numpy.lib.stride_tricks import sliding_window_view

from ncnnpy.cli import main
from ncnnpy.tasks.speech.whisper import Hearing, Whisper
from ncnnpy.zoo.repository import Repository
from tests.jobs.running import run
from tests.tasks.language import made_up as llama
from tests.tasks.speech import made_up as whisper
from tests.wheel import assert_close, plain_net


def safetensors(state, dtype="F32"):
    header, data = {}, b""
    for name, array in state.items():
        stored = (array.view("<u2")[..., 1::2] if dtype == "BF16" else array).tobytes()
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data := data + stored)]}
    return struct.pack("<Q", len(text := json.dumps(header).encode())) + text + data


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file: str(tmp_path / file))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *names, **options: tmp_path / "cache")
    return tmp_path


def pulled(hub, name, files, state):
    llama.write_files(hub, {file: x.encode() for file, x in files.items()} | {"model.safetensors": safetensors(state)})
    folder = hub / "cache/models" / name
    assert CliRunner().invoke(main, ["pull", name]).stdout == f"{folder}\n"
    assert any(
        line.startswith(name) and " yes " in line for line in CliRunner().invoke(main, "pull").stdout.split("\n")
    )
    return folder


def on_the_wheel(stem, *inputs, weights=None):
    net = plain_net()
    assert net.load_param(f"{stem}.ncnn.param") == net.load_model(f"{weights or stem}.ncnn.bin") == 0
    arrays = [np.array(x, np.int32 if np.asarray(x).dtype.kind == "i" else np.float32, order="C") for x in inputs]
    with net.create_extractor() as extractor:
        for index, array in enumerate(arrays):
            extractor.input(f"in{index}", ncnn.Mat(array).clone())
        return np.array(extractor.extract("out0")[1])


def mask(count):
    return np.triu(np.full((count, count), -np.inf), 1)


def test_bfloat16_is_read_without_pytorch(hub):
    values = np.array([[1.5, -(2.0**100)], [0, 0.15625]], np.float32)
    (hub / "model.safetensors").write_bytes(safetensors({"a": values}, "BF16"))
    np.testing.assert_array_equal(Repository("any").weights()["a"], values)


def test_llama(hub):
    folder, ids = pulled(hub, "smollm2-135m", llama.hub_files(), llama.STATE), [5, 200, 31, 31, 7]
    x, angles = on_the_wheel(folder / "embed_token", ids), llama.angles(len(ids))
    rows = on_the_wheel(folder / "decoder", x, mask(len(ids)), np.cos(angles), np.sin(angles))
    logits = on_the_wheel(folder / "proj_out", rows, weights=folder / "embed_token")
    assert_close(logits, llama.hidden(ids) @ llama.STATE["model.embed_tokens.weight"].T)

    result = run("SmolLM2-135m", "--prompt", "hi", "--no-chat", "--temperature", "0", "--max-tokens", "3", "--json")
    assert json.loads(result.stdout)["tokens"] == llama.greedy([llama.IDS["hi"]], 3)


@pytest.mark.parametrize("network", ["embed_token", "decoder", "proj_out"])
def test_a_pull_that_cannot_write_one_network_keeps_none(hub, network):
    files = {file: x.encode() for file, x in llama.hub_files().items()}
    llama.write_files(hub, files | {"model.safetensors": safetensors(llama.STATE)})
    (folder := hub / "cache/models/smollm2-135m").mkdir(parents=True)
    (blocked := folder / f"{network}.ncnn.param").mkdir()

    result = CliRunner().invoke(main, ["pull", "smollm2-135m"])
    assert result.exit_code != 0
    assert f"cannot write {blocked}" in result.stderr
    assert list(folder.iterdir()) == [blocked]


def whisper_by_the_paper(samples, ids):
    def weight(name, part="weight"):
        return whisper.STATE.get(f"model.{name}.{part}", 0)

    def linear(x, name):
        return x @ weight(name).reshape(len(weight(name)), -1).T + weight(name, "bias")

    def norm(x, name):
        return (x - x.mean(-1)[:, None]) / np.sqrt(x.var(-1)[:, None] + 1e-5) * weight(name) + weight(name, "bias")

    def gelu(x):
        return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2

    def attended(x, name, source=None, added=0):
        y = norm(x, f"{name}_layer_norm")
        sources = {"q": y, "k": y if source is None else source, "v": y if source is None else source}
        q, k, v = (linear(z, f"{name}.{role}_proj").reshape(len(z), whisper.HEADS, -1) for role, z in sources.items())
        odds = np.exp(np.einsum("ihd,jhd->hij", q, k) / q.shape[-1] ** 0.5 + added)
        y = np.einsum("hij,jhd->ihd", odds / odds.sum(-1, keepdims=True), v)
        return x + linear(y.reshape(x.shape), f"{name}.out_proj")

    def ended(x, side):
        y = linear(norm(x, f"{side}.layers.0.final_layer_norm"), f"{side}.layers.0.fc1")
        return norm(x + linear(gelu(y), f"{side}.layers.0.fc2"), f"{side}.layer_norm")

    frames = sliding_window_view(np.pad(samples, 200, "reflect"), 400)[::160] * np.hanning(401)[:-1]
    x = np.log10((np.abs(np.fft.rfft(frames)) ** 2 @ whisper.FILTERS.T).clip(1e-10))
    x = (x.clip(x.max() - 8)[:-1] + 4) / 4
    for stride in (1, 2):
        windows = sliding_window_view(np.pad(x, [(1, 1), (0, 0)]), 3, 0)[::stride]
        x = gelu(linear(windows.reshape(len(windows), -1), f"encoder.conv{stride}"))
    sound = ended(attended(x + weight("encoder.embed_positions"), "encoder.layers.0.self_attn"), "encoder")
    x = weight("decoder.embed_tokens")[ids] + weight("decoder.embed_positions")[: len(ids)]
    x = attended(x, "decoder.layers.0.self_attn", added=mask(len(ids)))
    return ended(attended(x, "decoder.layers.0.encoder_attn", sound), "decoder") @ weight("decoder.embed_tokens").T


def test_whisper(hub):
    stem = pulled(hub, "whisper-tiny", whisper.HUB_FILES, whisper.STATE) / "whisper_tiny"
    samples, ids = np.pad(whisper.bursts(20), (0, 10 * whisper.RATE)), [7, 8, 108, 112, 3]
    expected = whisper_by_the_paper(samples, ids)

    sound = on_the_wheel(f"{stem}_encoder", on_the_wheel(f"{stem}_fbank", samples)[:, :-1])
    x = on_the_wheel(f"{stem}_embed_token", ids) + on_the_wheel(f"{stem}_embed_position", np.arange(len(ids)))
    assert_close(on_the_wheel(f"{stem}_proj_out", on_the_wheel(f"{stem}_decoder", x, sound, mask(len(ids)))), expected)

    # ncnnpy's own steps give the same scores, for the text's first token and for the one after it.
    seen = []

    def choose(logits, said):
        seen.append(logits[2:5])
        return whisper.END if said else ids[-1]

    Hearing(Whisper(stem, "cpu", "fp32"), samples[: 20 * whisper.RATE]).decode(ids[1], False, choose)
    assert_close(np.array(seen), expected[-2:, 2:5])
