"""A language model: give it a prompt, and it gives the text that follows, piece by piece."""

from __future__ import annotations

import os
import secrets
from collections.abc import Generator, Sequence
from numbers import Integral

from ncnnpy.errors import InputError
from ncnnpy.extras import needing
from ncnnpy.format.locate import model_path
from ncnnpy.layers.kv_caches import has_cache
from ncnnpy.net import Net, load
from ncnnpy.tasks.language.decoding import causal_mask, embedded, logits_of
from ncnnpy.tasks.language.description import Description
from ncnnpy.tasks.language.generation import Generation
from ncnnpy.tasks.language.rope import Rope
from ncnnpy.tasks.language.sampling import Sampler, check

USUAL_LIMIT = 32768
"""For a model.json that states none, as those of ncnn_llm do not."""
STEP = 2048
"""The most tokens of a prompt in one step, since the mask has a row for each."""
_LIMIT_KEY = "setting.max_position_embeddings"


class LanguageModel:
    """Generates text. Any number of threads may use it at once.

    `model` is a folder in ncnn_llm's layout, its model.json, or the name of a pulled model.
    """

    def __init__(self, model: str | os.PathLike[str], *, device: str = "auto", precision: str = "auto") -> None:
        with needing("text", "a language model"):
            from ncnnpy.tasks.language.tokenizer import Tokenizer

        self._description = description = Description(model_path(model))
        _refuse_other_kinds(description)
        self._tokenizer, self._rope = Tokenizer(description), Rope(description)
        self.limit = description.positive(_LIMIT_KEY, int, USUAL_LIMIT)
        """The most tokens of a prompt and its answer together."""

        def part(name: str) -> Net:
            param, weights = (description.file(f"params.{name}_{kind}") for kind in ("param", "bin"))
            return load(param, weights, device, precision)

        self.decoder = part("decoder")
        if not any(map(has_cache, self.decoder.layers)):
            raise description.error("its decoder has no attention layer with a kv cache")
        self._embedding, self._projection = part("embed_token"), part("proj_out")

    def generate(
        self,
        prompt: str,
        *,
        system: str | None = None,
        chat: bool = True,
        max_tokens: int = 1024,
        temperature: float = 0.3,
        top_k: int = 50,
        top_p: float = 0.8,
        repetition_penalty: float = 1.0,
        seed: int | None = None,
    ) -> Generation:
        """The answer, as an iterator of pieces of text. The arguments are those of the flags of `ncnnpy run`."""
        check("max_tokens", max_tokens, Integral, 1)
        sampler = Sampler(temperature, secrets.randbits(32) if seed is None else seed, top_k, top_p, repetition_penalty)
        tokens = self._prompt_tokens(prompt, system, chat)
        return Generation(tokens, int(sampler.seed), self._chosen(tokens, sampler, max_tokens), self._tokenizer)

    def close(self) -> None:
        """Free the model's memory on the device."""
        for net in (self._embedding, self.decoder, self._projection):
            net.close()

    def __enter__(self) -> LanguageModel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prompt_tokens(self, prompt: str, system: str | None, chat: bool) -> list[int]:
        if not (isinstance(prompt, str) and isinstance(system, str | None)):
            raise InputError("the prompt and the system prompt must be text")
        if not prompt or not (tokens := self._tokenizer.encode(prompt, system, chat)):
            raise InputError("the prompt is empty")
        if len(tokens) >= self.limit:
            is_stated = self._description.find(_LIMIT_KEY)
            hint = "" if is_stated else f". If it can take more, set {_LIMIT_KEY} in {self._description.path}"
            raise InputError(
                f"the prompt is too long: it has {len(tokens):,} tokens, "
                f"and the model's limit is {self.limit:,} with the answer{hint}"
            )
        return tokens

    def _chosen(self, prompt: Sequence[int], sampler: Sampler, most: int) -> Generator[int, None, str]:
        session, past, unseen = self.decoder.session(), 0, prompt
        room = self.limit - len(prompt)
        for _ in range(min(most, room)):
            for start in range(0, len(unseen), STEP):
                tokens = unseen[start : start + STEP]
                positions = range(past, past := past + len(tokens))
                cos, sin = self._rope.tables(positions, len(prompt))
                feed = {"in0": embedded(self._embedding, tokens), "in1": causal_mask(positions), "in2": cos, "in3": sin}
                rows = session.run(feed, ["out0"])["out0"]
            logits = logits_of(self._projection, rows.reshape(-1, rows.shape[-1])[-1])
            # A model's tables are often padded with rows that stand for no token.
            unseen = [sampler.choose(logits[: len(self._tokenizer.vocabulary.tokens)])]
            if unseen[0] in self._tokenizer.ends:
                return "end"
            yield unseen[0]
        return "max_tokens" if most <= room else "limit"


def _refuse_other_kinds(description: Description) -> None:
    if description.find("params.text_decoder_param"):
        raise description.error("this is a model that reads pictures or sound, and only those for text are supported")
    if description.find("setting.gdr_cnt") or description.find("setting.sconv_cnt"):
        raise description.error("it needs ncnn_llm's own layers GatedDeltaRule and ShortConv, which ncnnpy lacks")
