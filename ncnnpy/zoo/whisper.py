"""Whisper (Radford et al., 2022), from the files of `transformers` to the six networks of ncnn's example."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ncnnpy.zoo.entries import Entry
from ncnnpy.zoo.repository import Repository
from ncnnpy.zoo.transformer import TransformerWriter, embedding, files_of, projection
from ncnnpy.zoo.writer import FP16_TAG, ModelWriter, StateDict, as_lines

Config = Mapping[str, Any]

EPSILON = 1e-5
_ADD, _SUBTRACT, _DIVIDE, _MAX, _LOG10 = 0, 1, 3, 4, 17


def whisper_files(source: Entry, repository: Repository) -> dict[str, bytes]:
    config, vocabulary, state = repository.json("config.json"), repository.json("vocab.json"), repository.weights()
    table = state["model.decoder.embed_tokens.weight"]
    networks = {
        "fbank": fbank(repository.json("preprocessor_config.json")),
        "encoder": encoder(state, config),
        "embed_token": embedding(table),
        "embed_position": embedding(state["model.decoder.embed_positions.weight"]),
        "decoder": decoder(state, config),
        "proj_out": projection(table),
    }
    return {
        **files_of(networks, prefix=source.name.replace("-", "_") + "_"),
        "whisper_vocab.txt": as_lines(sorted(vocabulary, key=vocabulary.get)),
        "README.txt": as_lines([f"Converted from {source.repository} on Hugging Face. Licence: {source.license}."]),
    }


def fbank(config: Config) -> ModelWriter:
    """From samples to the logarithms of their power in each mel band, within 80 dB of the loudest."""
    model, window = TransformerWriter({}), config["n_fft"]
    # The power in a Hann window that is centred on each hop, with the ends of the sound mirrored.
    params = {0: window, 1: 2, 2: config["hop_length"], 3: window, 4: 1, 5: 1, 6: 2, 7: 0, 8: 1}
    x = model.layer("Spectrogram", "power", model.inputs(1), params)
    x = model.layer("MatMul", "mel", [model.constant("filters", np.array(config["mel_filters"])), x], {})
    x = model.layer("Clip", "positive", [x], {0: 1e-10, 1: 3.402823e38})
    x = model.layer("UnaryOp", "log", [x], {0: _LOG10})
    loudest = model.layer("Reduction", "loudest", [x], {0: _MAX, 1: 1, 4: 0})
    floor = model.layer("BinaryOp", "floor", [loudest], {0: _SUBTRACT, 1: 1, 2: 8.0})
    x = model.layer("BinaryOp", "raised", [x, floor], {0: _MAX})
    x = model.layer("BinaryOp", "shifted", [x], {0: _ADD, 1: 1, 2: 4.0})
    model.layer("BinaryOp", "out0", [x], {0: _DIVIDE, 1: 1, 2: 4.0})
    return model


def encoder(state: StateDict, config: Config) -> ModelWriter:
    model = TransformerWriter(state)
    [x] = model.inputs(1)
    for stride in (1, 2):
        name = f"model.encoder.conv{stride}"
        model.keep(weight := state[f"{name}.weight"], FP16_TAG)
        model.keep(state[f"{name}.bias"])
        x = model.layer("Convolution1D", name, [x], {0: len(weight), 1: 3, 3: stride, 4: 1, 5: 1, 6: weight.size})
        x = model.layer("GELU", f"{name}.gelu", [x], {})
    x = model.layer("Permute", "rows", [x], {0: 1})
    x = model.add("placed", x, model.constant("positions", state["model.encoder.embed_positions.weight"]))
    for index in range(config["encoder_layers"]):
        name = f"model.encoder.layers.{index}"
        x = _feed_forward(model, name, _attention(model, f"{name}.self_attn", x, config["encoder_attention_heads"]))
    model.norm("LayerNorm", "model.encoder.layer_norm", x, EPSILON, top="out0")
    return model


def decoder(state: StateDict, config: Config) -> ModelWriter:
    """From embeddings, the encoder's output and a mask. Even caches are of the text, and odd ones of the sound."""
    model, heads = TransformerWriter(state), config["decoder_attention_heads"]
    x, sound, mask = model.inputs(3)
    model.caches(2 * config["decoder_layers"])
    for index in range(config["decoder_layers"]):
        name = f"model.decoder.layers.{index}"
        x = _attention(model, f"{name}.self_attn", x, heads, mask=[mask], cache=2 * index)
        x = _attention(model, f"{name}.encoder_attn", x, heads, source=[sound], cache=2 * index + 1)
        x = _feed_forward(model, name, x)
    model.norm("LayerNorm", "model.decoder.layer_norm", x, EPSILON, top="out0")
    return model


def _attention(
    model: TransformerWriter,
    name: str,
    x: str,
    heads: int,
    source: Sequence[str] = (),
    mask: Sequence[str] = (),
    cache: int | None = None,
) -> str:
    bottoms = [model.norm("LayerNorm", f"{name}_layer_norm", x, EPSILON), *source, *mask]
    for role in ("q", "k", "v", "out"):
        model.keep(weight := model.state[f"{name}.{role}_proj.weight"], FP16_TAG)
        model.keep(np.zeros(len(weight)) if role == "k" else model.state[f"{name}.{role}_proj.bias"])
    kind = "MultiHeadAttention"
    params: dict[int, float] = {0: len(weight), 1: heads, 2: weight.size, 3: len(weight), 4: len(weight), 5: len(mask)}
    y = model.layer(kind, name, bottoms, params) if cache is None else model.cached(kind, name, bottoms, params, cache)
    return model.add(f"{name}.sum", x, y)


def _feed_forward(model: TransformerWriter, name: str, x: str) -> str:
    y = model.gemm(f"{name}.fc1", model.norm("LayerNorm", f"{name}.final_layer_norm", x, EPSILON))
    return model.add(name, x, model.gemm(f"{name}.fc2", model.layer("GELU", f"{name}.gelu", [y], {})))
