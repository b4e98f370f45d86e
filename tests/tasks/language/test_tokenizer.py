import json

import pytest

from ncnnpy.tasks.language.description import Description
from ncnnpy.tasks.language.tokenizer import Tokenizer
from tests.tasks.language.made_up import llama


def spelt(tokenizer, prompt, system=None, chat=True):
    return [tokenizer.vocabulary.tokens[index] for index in tokenizer.encode(prompt, system, chat)]


def byte_level(folder, **changes):
    return Tokenizer(Description(llama(folder, tokenizer=changes)))


def test_bbpe_merges_across_the_whole_text_unless_the_original_tokenizer_is_named(tmp_path):
    assert spelt(byte_level(tmp_path, tokenizer_json=None), "hi##  x", chat=False) == ["hi", "##", "ĠĠ", "x"]
    assert spelt(byte_level(tmp_path), "hi##  x", chat=False) == ["hi", "##", "Ġ", "Ġ", "x"]


@pytest.mark.parametrize(
    ("system", "start"),
    [(None, "<|im_start|>system\nBe.<|im_end|>\n"), ("{x}", "<|im_start|>system\n{x}<|im_end|>\n"), ("", "")],
)
def test_a_model_with_chatml_s_marks_gets_that_template(tmp_path, system, start):
    tokenizer = byte_level(tmp_path, tokenizer_json=None, additional_special_tokens=[])
    ids = tokenizer.encode("{}?", system, chat=True)
    assert tokenizer.vocabulary.text(ids) == start + "<|im_start|>user\n{}?<|im_end|>\n<|im_start|>assistant\n"
    assert ids[0] == 0


def test_a_character_is_streamed_only_when_it_is_whole(tmp_path):
    tokenizer = byte_level(tmp_path)
    ids = tokenizer.encode("é世!", None, chat=False)
    assert list(tokenizer.vocabulary.pieces(ids)) == ["é", "世", "!"]
    assert list(tokenizer.vocabulary.pieces(ids[:3])) == ["é", "\ufffd"]


def test_bpe_marks_spaces_and_falls_back_on_bytes(tmp_path):
    (tmp_path / "v.txt").write_text("<unk>\n<s>\n▁\na\nb\n▁a\n▁ab\n\\n\n<0xC3>\n<0xA9>\n", "utf-8")
    (tmp_path / "m.txt").write_text("▁ a\n▁a b\n", "utf-8")
    marks = ["<|User|>", "<|Assistant|>"]
    table = {"vocab_file": "v.txt", "merges_file": "m.txt", "bos": "<s>", "additional_special_tokens": marks}
    (tmp_path / "model.json").write_text(json.dumps({"tokenizer": table}))
    tokenizer = Tokenizer(Description(tmp_path))
    ids = tokenizer.encode("ab a\néz", None, chat=False)
    assert ids == [1, 6, 5, 7, 8, 9, 0]
    assert list(tokenizer.vocabulary.pieces(ids[1:-1])) == [" ab", " a", "\n", "é"]
    assert tokenizer.encode("ab", "a", chat=True) == [1, 5, 10, 6, 11]
