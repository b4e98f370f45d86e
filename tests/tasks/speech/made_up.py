"""Tiny Whisper models, one of seeded weights and one that follows a script, and recordings for them."""

import json

import av
import numpy as np

from ncnnpy.zoo.entries import entry
from ncnnpy.zoo.transformer import projection
from ncnnpy.zoo.whisper import whisper_files
from tests.tasks.language.made_up import Held, write_files
from tests.wheel import seeded, uniform

WORDS = ["Ġ", "Ġ(", "ĠGrÃ¼", "ÃŁe", "Ġcut", "", "<|endoftext|>"]
SPACE, BRACKET, GRU, SSE, CUT, _, END, START, ENGLISH, _, GERMAN = range(11)
TRANSCRIBE, _, _, NO_SPEECH, NO_TIMES, TIME = range(ENGLISH + 100, ENGLISH + 106)
COUNT, WIDTH, HEADS, BANDS, POSITIONS, RATE = TIME + 1501, 16, 2, 4, 24, 16000
FILTERS = uniform(seeded("filters"), (BANDS, 201), 0, 0.1)


def _shapes():
    attention = {f"{role}_proj": (WIDTH, WIDTH) for role in ("q", "k", "v", "out")}
    block = {"fc1": (24, WIDTH), "fc2": (WIDTH, 24), "final_layer_norm": (WIDTH,)}
    yield from {"encoder.conv1": (WIDTH, BANDS, 3), "encoder.conv2": (WIDTH, WIDTH, 3)}.items()
    yield from {"encoder.embed_positions": (1500, WIDTH), "decoder.embed_positions": (POSITIONS, WIDTH)}.items()
    yield "decoder.embed_tokens", (COUNT, WIDTH)
    for side, kinds in {"encoder": ["self_attn"], "decoder": ["self_attn", "encoder_attn"]}.items():
        yield f"{side}.layer_norm", (WIDTH,)
        yield from ((f"{side}.layers.0.{part}", shape) for part, shape in block.items())
        for kind in kinds:
            yield f"{side}.layers.0.{kind}_layer_norm", (WIDTH,)
            yield from ((f"{side}.layers.0.{kind}.{part}", shape) for part, shape in attention.items())


STATE = {
    f"model.{name}.{part}": uniform(seeded(name, part), shape if part == "weight" else shape[:1], -0.6, 0.6)
    for name, shape in _shapes()
    for part in ("weight", "bias")
    if part == "weight" or not name.endswith("k_proj")
}
HUB_FILES = {
    "config.json": json.dumps(
        {"encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": HEADS, "decoder_attention_heads": HEADS}
    ),
    "preprocessor_config.json": json.dumps({"n_fft": 400, "hop_length": 160, "mel_filters": FILTERS.tolist()}),
    "vocab.json": json.dumps({word: index for index, word in enumerate(WORDS)}),
}


def at(seconds):
    return TIME + 50 * seconds


# With times it says a phrase from 0 to 20 s and begins another. Without them it says the first and ends.
SCRIPT = {
    START: [GERMAN, ENGLISH],
    TRANSCRIBE: [at(0)],
    NO_TIMES: [END, SPACE, BRACKET, GRU],
    at(0): [BRACKET, GRU],
    GRU: [SSE],
    SSE: [at(20), END],
    at(20): [at(20), CUT],
    CUT: [END],
}


def scripted(folder, changes=()):
    """Whatever the sound, each token is followed by the first in its list that is allowed."""
    state = {name: np.zeros_like(x) for name, x in STATE.items()}
    state["model.decoder.layer_norm.weight"][:] = 1
    scores = np.zeros((COUNT, WIDTH))
    for feature, (token, followers) in enumerate((SCRIPT | dict(changes)).items()):
        state["model.decoder.embed_tokens.weight"][token, feature] = 1
        scores[followers, feature] = 30 - 3 * np.arange(len(followers))
    files = whisper_files(entry("whisper-tiny"), Held(HUB_FILES, state))
    return write_files(folder, files | {"whisper_tiny_proj_out.ncnn.bin": projection(scores).bin()})


def bursts(seconds, rate=RATE):
    """A tone that swells twice a second, as syllables do."""
    time = np.arange(int(seconds * rate)) / rate
    return (0.3 * np.sin(2 * np.pi * 440 * time) * np.sin(2 * np.pi * time) ** 2).astype(np.float32)


def recording(path, samples, rate=RATE, codec="pcm_s16le", layout="mono"):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(samples, (av.AudioLayout(layout).nb_channels, 1)), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    return path
