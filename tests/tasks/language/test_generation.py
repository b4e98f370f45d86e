import codecs
import json
import sys

import pytest

import ncnnpy
from ncnnpy.tasks.language import model as model_module
from tests.jobs.running import DIGITS, run
from tests.tasks.language.made_up import IDS, LIMIT, greedy, llama

PLAIN = {"chat": False, "temperature": 0}


def loaded(folder, **changes):
    return ncnnpy.LanguageModel(llama(folder, **changes), device="cpu")


def test_greedy_tokens_are_those_of_the_definition(tmp_path, exact_target):
    device, precision = exact_target
    with ncnnpy.LanguageModel(llama(tmp_path), device=device, precision=precision) as model:
        answer = model.generate("hi there", max_tokens=12, **PLAIN)
        assert "".join(answer) == answer.text
    assert answer.prompt_tokens == [IDS[x] for x in ["hi", *"Ġthere"]]
    assert answer.tokens == greedy(answer.prompt_tokens, 12)
    assert len(set(answer.tokens)) > 4
    assert answer.stop == "max_tokens"


def test_a_long_prompt_goes_in_parts_and_two_answers_do_not_mix(tmp_path, monkeypatch):
    monkeypatch.setattr(model_module, "STEP", 4)
    model = loaded(tmp_path, tokenizer={"eos": ""})
    answers = [model.generate(prompt, max_tokens=9, **PLAIN) for prompt in ("abcdefghijk", "nine more")]
    assert answers[0].tokens == []
    list(zip(*answers, strict=False))
    for answer in answers:
        assert answer.to_json()["tokens"] == greedy(answer.prompt_tokens, 9)


def test_it_ends_before_any_of_the_end_tokens(tmp_path):
    expected = greedy([IDS["hi"]], 4)
    answer = loaded(tmp_path, tokenizer={"eos_ids": [expected[3]]}).generate("hi", **PLAIN).to_json()
    assert (answer["tokens"], answer["stop"]) == (expected[: expected.index(expected[3])], "end")


def test_the_limit_refuses_a_prompt_and_ends_an_answer(tmp_path):
    model = loaded(tmp_path)
    with pytest.raises(ncnnpy.InputError, match=f"it has {LIMIT} tokens, and the model's limit is {LIMIT}"):
        model.generate("x" * LIMIT, chat=False)
    answer = model.generate("x" * (LIMIT - 2), **PLAIN).to_json()
    assert (len(answer["tokens"]), answer["stop"]) == (2, "limit")
    with pytest.raises(ncnnpy.InputError, match=r"32,768 .* set setting\.max_position_embeddings in"):
        loaded(tmp_path, setting={"max_position_embeddings": None}).generate("x" * 40000)


def test_the_command_streams_what_json_gives_and_a_seed_repeats_it(tmp_path):
    command = (str(llama(tmp_path)), "--max-tokens", "30", "--temperature", "2", "--top-p", "0.95")
    first = json.loads(run(*command, "--prompt", "hi\nyou", "--json").stdout)
    seed = ("--seed", str(first["seed"]))
    assert (
        json.loads(run(*command, *seed, "--prompt", "-", "--json", stdin=b"\xef\xbb\xbfhi\r\nyou\r\n").stdout) == first
    )
    assert json.loads(run(*command, "--prompt", "hi\nyou", "--json").stdout)["tokens"] != first["tokens"]

    text = json.loads(run(*command, "--prompt", "hi", "--seed", "1", "--json").stdout)["text"]
    shown = "".join(ascii(x)[1:-1] if (x < " " and x not in "\n\t") or "\x7f" <= x <= "\x9f" else x for x in text)
    assert run(*command, "--prompt", "hi", "--seed", "1").stdout == shown + "\n"


def test_files_saved_on_windows_give_the_same_answer(tmp_path):
    folder = llama(tmp_path, tokenizer={"tokenizer_json": None})
    command = (str(folder), "--prompt", "hi hi ##", "--seed", "0", "--max-tokens", "5", "--json")
    clean = run(*command).stdout
    for name in ("model.json", "vocab.txt", "merges.txt"):
        (folder / name).write_bytes(codecs.BOM_UTF8 + (folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert run(*command).stdout == clean


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"params": {"decoder_bin": None}}, "params.decoder_bin is missing"),
        ({"params": {"decoder_param": "gone.param"}}, "gone.param"),
        ({"params": {"decoder_param": "proj_out.ncnn.param", "decoder_bin": "embed_token.ncnn.bin"}}, "kv cache"),
        ({"params": {"text_decoder_param": "a.param"}}, "reads pictures or sound"),
        ({"setting": {"gdr_cnt": 3}}, "GatedDeltaRule"),
        ({"setting": {"rope": {"type": "mRoPE"}}}, "none of RoPE, LongRoPE"),
        ({"setting": {"rope": {"rope_theta": "big"}}}, "rope_theta must be a number"),
        ({"tokenizer": {"type": "unigram"}}, "neither bpe nor bbpe"),
        ({"tokenizer": {"eos": "</s>"}}, "not in the vocabulary"),
        ({"tokenizer": {"tokenizer_json": "vocab.txt"}}, "is damaged"),
    ],
)
def test_a_folder_that_cannot_run_says_why(tmp_path, changes, words):
    assert words in run(str(llama(tmp_path, **changes)), "--prompt", "hi", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--prompt", ""], 1, "the prompt is empty"),
        (["--prompt", "caf\udce9"], 1, "not valid text"),
        (["--prompt", "hi", "--temperature", "nan"], 1, "temperature must be a number"),
        (["--prompt", "hi", "--no-chat", "--system", "Be."], 1, "needs a chat template"),
        (["--prompt", "hi", "--size", "64"], 2, "--size is not for a language model"),
        (["--prompt", "hi", "there"], 2, "in quotes"),
        (["photo.jpg"], 1, "it takes --prompt"),
        ([], 2, "or --prompt"),
    ],
)
def test_a_wrong_command_says_why(tmp_path, arguments, status, words):
    assert words in run(str(llama(tmp_path)), *arguments, status=status).stderr


def test_a_model_of_pictures_takes_no_prompt():
    assert "no language model" in run(DIGITS, "--prompt", "hi", status=1).stderr
    assert "--top-k is not for pictures" in run(DIGITS, "a.png", "--top-k", "3", status=2).stderr


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    folder = llama(tmp_path)
    monkeypatch.delitem(sys.modules, "ncnnpy.tasks.language.tokenizer", raising=False)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert 'pip install "ncnnpy[text]"' in run(str(folder), "--prompt", "hi", status=1).stderr
