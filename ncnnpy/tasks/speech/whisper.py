"""Whisper's six networks, and what they hear in one window of up to 30 seconds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array, DeviceArray
from ncnnpy.errors import ModelError
from ncnnpy.layers.kv_caches import has_cache
from ncnnpy.net import Net, load
from ncnnpy.runtime.session import Session
from ncnnpy.tasks.language.decoding import causal_mask, embedded, logits_of
from ncnnpy.tasks.speech.tokens import Tokens

WINDOW = 480_000
"""In samples."""

Choose = Callable[[Array, Sequence[int]], int]
"""The next token, from the scores and the tokens so far."""


class Decoded(NamedTuple):
    tokens: list[int]
    confidence: float
    """The mean logarithm of their chances."""
    has_ended: bool
    """If not, the model ran out of positions, as it does when it repeats itself."""


def _likeliest(logits: Array, said: Sequence[int]) -> int:
    return int(logits.argmax())


class Whisper:
    def __init__(self, stem: Path, device: str, precision: str) -> None:
        """`stem` is what the names of its files start with."""

        def part(name: str, precision: str = precision) -> Net:
            return load(f"{stem}_{name}.ncnn.param", device=device, precision=precision)

        self.embedding, self.decoder, self.projection = part("embed_token"), part("decoder"), part("proj_out")
        if not any(map(has_cache, self.decoder.layers)):
            raise ModelError(f"{stem}_decoder.ncnn.param has no attention layer with a kv cache")
        self.tokens = Tokens(stem.with_name("whisper_vocab.txt"), _rows_in(self.embedding))
        # The power of a sound spans far more than fp16 holds.
        self._fbank, self._encoder = part("fbank", "fp32"), part("encoder")
        with part("embed_position") as table:
            self.positions = embedded(table, range(_rows_in(table))).copy()

    def encoded(self, samples: Array) -> DeviceArray:
        bands = self._fbank.run({"in0": np.pad(samples, (0, WINDOW - len(samples)))}, ["out0"])["out0"]
        return self._encoder.run({"in0": bands[..., :-1]}, ["out0"], on_device=True)["out0"]

    def close(self) -> None:
        for net in (self._fbank, self._encoder, self.embedding, self.decoder, self.projection):
            net.close()


class Hearing:
    """One window. Its text can be decoded several times over."""

    def __init__(self, whisper: Whisper, samples: Array) -> None:
        self._whisper, tokens = whisper, whisper.tokens
        self._sound = whisper.encoded(samples)
        self._started = whisper.decoder.session()
        logits = logits_of(whisper.projection, self._step(self._started, tokens.start))
        self.no_speech = math.exp(_log_chance(logits, tokens.no_speech))
        """The chance that nobody speaks."""
        self.language = tokens.languages[logits[tokens.languages].argmax()]
        """The token of the likeliest."""

    def decode(self, language: int, timed: bool, choose: Choose = _likeliest) -> Decoded:
        """With `timed`, each phrase stands between two times."""
        whisper, tokens, session = self._whisper, self._whisper.tokens, self._started.fork()
        for token in (language, tokens.transcribe, *([] if timed else [tokens.no_times])):
            row = self._step(session, token)
        said: list[int] = []
        chances = []
        while True:
            logits = tokens.allowed(logits_of(whisper.projection, row), said, timed)
            token = choose(logits, said)
            chances.append(_log_chance(logits, token))
            if token == tokens.end or session.length == len(whisper.positions):
                return Decoded(said, sum(chances) / len(chances), has_ended=token == tokens.end)
            said.append(token)
            row = self._step(session, token)

    def timed(self, language: int, words: Sequence[int]) -> list[int]:
        """These tokens, with times wherever the model would put one."""
        tokens = self._whisper.tokens

        def rest(said: Sequence[int]) -> Sequence[int]:
            return words[sum(token < tokens.end for token in said) :]

        def along(logits: Array, said: Sequence[int]) -> int:
            time = tokens.first_time + int(logits[tokens.first_time :].argmax())
            is_open = sum(token > tokens.end for token in said) % 2
            if not rest(said):
                return time if is_open else tokens.end
            return rest(said)[0] if is_open and logits.argmax() != time else time

        said = self.decode(language, True, along).tokens
        return [*said, *rest(said)]

    def _step(self, session: Session, token: int) -> Array:
        """Even the prompt goes in token by token, which needs no plan of its own."""
        x = embedded(self._whisper.embedding, [token]) + self._whisper.positions[session.length]
        return session.run({"in0": x, "in1": self._sound, "in2": causal_mask(range(1))}, ["out0"])["out0"]


def _rows_in(table: Net) -> int:
    return max((int(layer.params["input_dim"]) for layer in table.layers if layer.type == "Embed"), default=0)


def _log_chance(logits: Array, token: int) -> float:
    top = logits.max()
    return float(logits[token] - top - np.log(np.exp(logits - top).sum()))
