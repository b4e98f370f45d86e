"""A tiny Llama of seeded weights, as Hugging Face would hold it and as a folder, and its scores by the definition."""

import json

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

from ncnnpy.zoo.entries import entry
from ncnnpy.zoo.llama import llama_files
from tests.wheel import seeded, uniform

SPECIAL = ["<|im_start|>", "<|im_end|>"]
MERGES = [("h", "i"), ("Ġ", "hi"), ("#", "#"), ("Ġ", "Ġ")]
TOKENS = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
IDS = {token: index for index, token in enumerate(TOKENS)}
WIDTH, HEADS, SHARED_HEADS, DEPTH, INNER, LIMIT = 32, 4, 2, 8, 48, 200
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": SHARED_HEADS,
    "num_hidden_layers": 2,
    "max_position_embeddings": LIMIT,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "tie_word_embeddings": True,
}
_SHAPES = {
    **dict.fromkeys(("self_attn.q_proj", "self_attn.o_proj"), (WIDTH, WIDTH)),
    **dict.fromkeys(("self_attn.k_proj", "self_attn.v_proj"), (SHARED_HEADS * DEPTH, WIDTH)),
    **dict.fromkeys(("mlp.gate_proj", "mlp.up_proj"), (INNER, WIDTH)),
    "mlp.down_proj": (WIDTH, INNER),
    **dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (WIDTH,)),
}
STATE = {
    f"model.{name}.weight": uniform(seeded(name), shape, *((0.5, 1.5) if len(shape) == 1 else (-0.5, 0.5)))
    for name, shape in {
        "embed_tokens": (len(TOKENS) + 6, WIDTH),
        "norm": (WIDTH,),
        **{f"layers.{index}.{part}": shape for index in (0, 1) for part, shape in _SHAPES.items()},
    }.items()
}


class Held:
    """Stands in for a repository."""

    def __init__(self, files, state):
        self.files, self.state = files, state

    def read(self, name):
        return self.files[name].encode()

    def json(self, name):
        return json.loads(self.files[name])

    def weights(self):
        return self.state


def hub_files():
    tokenizer = Tokenizer(models.BPE(IDS, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(SPECIAL)
    chat = {"bos_token": SPECIAL[0], "eos_token": SPECIAL[1], "chat_template": "'<|im_start|>system\nBe.<|im_end|>\n'"}
    return {
        "config.json": json.dumps(CONFIG),
        "tokenizer.json": tokenizer.to_str(),
        "tokenizer_config.json": json.dumps(chat),
        "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in MERGES),
    }


def write_files(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def llama(folder, **changes):
    """`changes` go into the tables of model.json, where None stands for a key that is left out."""
    files = llama_files(entry("smollm2-135m"), Held(hub_files(), STATE))
    description = json.loads(files["model.json"])
    for table, values in changes.items():
        description[table] = {key: x for key, x in (description[table] | values).items() if x is not None}
    return write_files(folder, files | {"model.json": json.dumps(description).encode()})


def hidden(ids):
    """The decoder's output for all of `ids` at once, with no cache."""

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * STATE[f"model.{name}.weight"]

    def linear(x, name):
        return x @ STATE[f"model.{name}.weight"].T

    def turned(x):
        pairs = (x[..., : DEPTH // 2] + 1j * x[..., DEPTH // 2 :]) * np.exp(1j * angles(len(ids)))[:, None]
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = STATE["model.embed_tokens.weight"][ids].astype(float)
    for layer in ("layers.0", "layers.1"):
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (linear(y, f"{layer}.self_attn.{role}_proj").reshape(len(ids), -1, DEPTH) for role in "qkv")
        k, v = (z.repeat(HEADS // SHARED_HEADS, 1) for z in (turned(k), v))
        odds = np.tril(np.exp(np.einsum("ihd,jhd->hij", turned(q), k) / DEPTH**0.5))
        y = np.einsum("hij,jhd->ihd", odds / odds.sum(-1, keepdims=True), v).reshape(-1, WIDTH)
        x = x + linear(y, f"{layer}.self_attn.o_proj")
        gate, up = (
            linear(norm(x, f"{layer}.post_attention_layernorm"), f"{layer}.mlp.{z}_proj") for z in ("gate", "up")
        )
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return norm(x, "norm")


def angles(count):
    return np.outer(np.arange(count), 100.0 ** -(np.arange(DEPTH // 2) * 2 / DEPTH))


def greedy(prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int((STATE["model.embed_tokens.weight"] @ hidden(ids)[-1])[: len(TOKENS)].argmax()))
    return ids[len(prompt) :]
