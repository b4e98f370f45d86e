"""From a prompt to its tokens, with the markup of a chat around it."""

from __future__ import annotations

from typing import NamedTuple

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from ncnnpy.errors import InputError
from ncnnpy.files import read_text
from ncnnpy.tasks.language.description import Description
from ncnnpy.tasks.language.vocabulary import SPACE, Vocabulary, lines_of

USUAL_SYSTEM_PROMPT = "You are a helpful assistant."


class Template(NamedTuple):
    marks: tuple[str, ...]
    """A model has the template if it has these tokens."""
    system: str
    user: str


TEMPLATES = (
    Template(
        ("<|im_start|>", "<|im_end|>"),
        "<|im_start|>system\n{}<|im_end|>\n",
        "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
    ),
    Template(("<|User|>", "<|Assistant|>"), "{}", "<|User|>{}<|Assistant|>"),
)


class Tokenizer:
    def __init__(self, description: Description) -> None:
        self._description = description
        kind = description.get("tokenizer.type", str, "bpe")
        if kind not in ("bpe", "bbpe"):
            raise description.error(f"tokenizer.type is {kind!r}, which is neither bpe nor bbpe")
        self.vocabulary = Vocabulary(description.file("tokenizer.vocab_file"), is_byte_level=kind == "bbpe")
        special = list(filter(None, description.items("tokenizer.additional_special_tokens", str)))
        self.vocabulary.tokens += [x for x in dict.fromkeys(special) if x not in self.vocabulary.tokens]
        self._ids = self.vocabulary.ids()
        self._start = self._named("tokenizer.bos")
        self.ends = {*self._named("tokenizer.eos"), *description.items("tokenizer.eos_ids", int)}
        """The tokens with which the model ends its answer."""
        self._system = description.get("setting.system_prompt", str, USUAL_SYSTEM_PROMPT)
        self._template = next((x for x in TEMPLATES if all(mark in self._ids for mark in x.marks)), None)
        if description.find("tokenizer.tokenizer_json"):
            self._encoder = self._original()
        else:
            self._encoder = self._from_merges(is_byte_level=kind == "bbpe")
            self._encoder.add_special_tokens([*special, *(self._template.marks if self._template else ())])

    def encode(self, prompt: str, system: str | None, chat: bool) -> list[int]:
        if chat and self._template:
            system = self._system if system is None else system
            prompt = (system and self._template.system.format(system)) + self._template.user.format(prompt)
        elif system:
            why = "this model has none" if chat else "that is switched off"
            raise InputError(f"a system prompt needs a chat template, and {why}")
        try:
            prompt.encode()
        except UnicodeEncodeError as error:
            raise InputError("the prompt is not valid text: give it in UTF-8") from error
        return [*self._start, *self._encoder.encode(prompt, add_special_tokens=False).ids]

    def _named(self, key: str) -> list[int]:
        if (token := self._description.get(key, str, "")) and token not in self._ids:
            raise self._description.error(f"{key} is {token!r}, which is not in the vocabulary")
        return [self._ids[token]] if token else []

    def _original(self) -> tokenizers.Tokenizer:
        """Only Hugging Face's own file says where a text is cut before the merging."""
        text = read_text(path := self._description.file("tokenizer.tokenizer_json"), "tokenizer")
        try:
            encoder = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # The library has no class of its own.
            raise self._description.error(f"the tokenizer {path} is damaged: {error}") from error
        encoder.no_truncation()
        encoder.no_padding()
        return encoder

    def _from_merges(self, is_byte_level: bool) -> tokenizers.Tokenizer:
        ids, lines = self._ids, lines_of(self._description.file("tokenizer.merges_file"), "list of merges")
        pairs = (line.partition(" ")[::2] for line in lines)
        merges = [(a, b) for a, b in pairs if a and b and a in ids and b in ids and a + b in ids]
        unknown = "<unk>" if "<unk>" in ids else None
        encoder = tokenizers.Tokenizer(models.BPE(ids, merges, unk_token=unknown, byte_fallback=not is_byte_level))
        if is_byte_level:
            encoder.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        else:
            encoder.normalizer = normalizers.Sequence([normalizers.Prepend(SPACE), normalizers.Replace(" ", SPACE)])
        return encoder
