"""Language models of Llama's architecture, from the files of `transformers` to a folder in ncnn_llm's layout."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ncnnpy.zoo.entries import Entry
from ncnnpy.zoo.repository import Repository
from ncnnpy.zoo.transformer import TransformerWriter, embedding, files_of, projection
from ncnnpy.zoo.writer import ModelWriter, StateDict, as_lines

Config = Mapping[str, Any]

_SYSTEM_PROMPT = re.compile(r"<\|im_start\|>system\n(.*?)<\|im_end\|>")
_HEADS_FIRST, _MULTIPLY = 2, 2


def llama_files(source: Entry, repository: Repository) -> dict[str, bytes]:
    """For a model that scores tokens with its own table of embeddings, and has a byte-level tokenizer."""
    config, tokenizer, state = repository.json("config.json"), repository.json("tokenizer.json"), repository.weights()
    if not config["tie_word_embeddings"] or config.get("rope_scaling"):
        raise ValueError("the converter needs tied embeddings and no rope_scaling")
    table, vocabulary = state["model.embed_tokens.weight"], tokenizer["model"]["vocab"]
    description = _description(config, tokenizer, repository.json("tokenizer_config.json"))
    description["about"] = {"source": f"{source.repository} on Hugging Face", "license": source.license}
    return {
        **files_of({"embed_token": embedding(table), "decoder": decoder(state, config)}),
        "proj_out.ncnn.param": projection(table).param(),
        "vocab.txt": as_lines(sorted(vocabulary, key=vocabulary.get)),
        "merges.txt": repository.read("merges.txt"),
        "tokenizer.json": repository.read("tokenizer.json"),
        "model.json": json.dumps(description, indent=2).encode(),
    }


def decoder(state: StateDict, config: Config) -> ModelWriter:
    """From embeddings, a mask, cosines and sines to the rows after the last norm."""
    model, epsilon = TransformerWriter(state), config["rms_norm_eps"]
    x, *positions = model.inputs(4)
    model.caches(config["num_hidden_layers"])
    for index in range(config["num_hidden_layers"]):
        name = f"model.layers.{index}"
        y = model.norm("RMSNorm", f"{name}.input_layernorm", x, epsilon)
        x = model.add(f"{name}.attended", x, _attention(model, config, index, y, *positions))
        y = model.norm("RMSNorm", f"{name}.post_attention_layernorm", x, epsilon)
        gate = model.layer("Swish", f"{name}.mlp.silu", [model.gemm(f"{name}.mlp.gate_proj", y)], {})
        y = model.layer("BinaryOp", f"{name}.mlp.gated", [gate, model.gemm(f"{name}.mlp.up_proj", y)], {0: _MULTIPLY})
        x = model.add(name, x, model.gemm(f"{name}.mlp.down_proj", y))
    model.norm("RMSNorm", "model.norm", x, epsilon, top="out0")
    return model


def _attention(model: TransformerWriter, config: Config, index: int, x: str, mask: str, cos: str, sin: str) -> str:
    name, depth = f"model.layers.{index}.self_attn", _depth(config)

    def heads(role: str, count: int) -> str:
        y = model.gemm(f"{name}.{role}_proj", x)
        y = model.layer("Reshape", f"{name}.{role}_rows", [y], {0: depth, 1: count, 2: -1})
        return model.layer("Permute", f"{name}.{role}", [y], {0: _HEADS_FIRST})

    q = heads("q", config["num_attention_heads"])
    k, v = (heads(role, config["num_key_value_heads"]) for role in "kv")
    q, k = (model.layer("RotaryEmbed", f"{y}_turned", [y, cos, sin], {0: 0}) for y in (q, k))
    y = model.cached("SDPA", name, [q, k, v, mask], {5: 1, 6: round(depth**-0.5, 9)}, index)
    y = model.layer("Permute", f"{name}.rows", [y], {0: _HEADS_FIRST})
    y = model.layer("Reshape", f"{name}.joined", [y], {0: config["hidden_size"], 1: -1})
    return model.gemm(f"{name}.o_proj", y)


def _depth(config: Config) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _description(config: Config, tokenizer: Config, chat: Config) -> dict[str, Any]:
    """The contents of model.json."""
    system = _SYSTEM_PROMPT.search(chat["chat_template"])
    bins = {"embed_token": "embed_token", "decoder": "decoder", "proj_out": "embed_token"}
    return {
        "type": config["model_type"],
        "params": {
            **{f"{part}_param": f"{part}.ncnn.param" for part in bins},
            **{f"{part}_bin": f"{name}.ncnn.bin" for part, name in bins.items()},
        },
        "tokenizer": {
            "type": "bbpe",
            "vocab_file": "vocab.txt",
            "merges_file": "merges.txt",
            "tokenizer_json": "tokenizer.json",
            "bos": chat["bos_token"] if chat.get("add_bos_token") else "",
            "eos": chat["eos_token"],
            "additional_special_tokens": [token["content"] for token in tokenizer["added_tokens"]],
        },
        "setting": {
            "attn_cnt": config["num_hidden_layers"],
            "max_position_embeddings": config["max_position_embeddings"],
            "system_prompt": system[1] if system else "",
            "rope": {"type": "RoPE", "rope_head_dim": _depth(config), "rope_theta": float(config["rope_theta"])},
        },
    }
