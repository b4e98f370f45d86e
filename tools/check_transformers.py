"""Pull SmolLM2 and Whisper, and compare their answers with those of `transformers`.

`make check-transformers` runs this. The spoken clips are made by espeak-ng, which must be installed.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np
import torch
import transformers

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.tasks.language.sampling import Sampler
from ncnnpy.tasks.speech.activity import RATE
from ncnnpy.tasks.speech.sound import samples_of
from ncnnpy.zoo.entries import entry
from ncnnpy.zoo.pull import pull

TOKENS, LEAST_SHARE_IN_FP16 = 40, 0.95
PROMPTS = (
    "Why is the sky blue?",
    "Write a Python function that tells whether a number is prime.",
    "Tell a story about a lighthouse keeper and her cat.",
    "A train goes 120 km in 1.5 hours.  What is its speed? Explain each step.",
    "How do I make crème brûlée for 4 people?\nGive a list of steps.",
)
SENTENCES = (
    "The quick brown fox jumps over the lazy dog.",
    "Hello world, this is a test of speech recognition.",
    "Please call me tomorrow morning at nine. I will be in the office all day.",
    "One two three four five six seven eight nine ten.",
    "The weather is cold today, so remember to take a warm coat when you go outside.",
)

Verdicts = Iterator[tuple[bool, str]]


def check_text(device: str) -> Verdicts:
    name = "smollm2-135m"
    tokenizer = transformers.AutoTokenizer.from_pretrained(entry(name).repository)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(entry(name).repository, dtype=torch.float32)
    exact, half = (ncnnpy.LanguageModel(pull(name), device=device, precision=x) for x in ("fp32", "fp16"))
    agreed: list[bool] = []
    for prompt in PROMPTS:
        chat = [{"role": "user", "content": prompt}]
        fed = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True, return_tensors="pt")
        ids = theirs.generate(**fed, max_new_tokens=TOKENS, do_sample=False)[0].tolist()
        answer = exact.generate(prompt, max_tokens=TOKENS, temperature=0)
        text = "".join(answer)
        is_same = ids == answer.prompt_tokens + answer.tokens and len(answer.tokens) == TOKENS
        yield is_same, f"{len(answer.tokens)} tokens in fp32 on {exact.decoder.device.name}: {text[:50]!r}"
        agreed += followed(half, prompt, ids[fed["input_ids"].shape[1] :])
    yield (
        sum(agreed) >= LEAST_SHARE_IN_FP16 * len(agreed),
        f"the same next token in fp16 at {sum(agreed)} of {len(agreed)} steps",
    )


def followed(model: ncnnpy.LanguageModel, prompt: str, tokens: list[int]) -> list[bool]:
    """Whether each of these tokens is the model's likeliest, when it has been given the ones before."""
    agreed: list[bool] = []

    def choose(sampler: Sampler, logits: Array) -> int:
        token = tokens[len(agreed)]
        agreed.append(bool(logits.argmax() == token))
        return token

    with mock.patch.object(Sampler, "choose", choose):
        list(model.generate(prompt, max_tokens=len(tokens)))
    return agreed


def check_speech(device: str) -> Verdicts:
    name = "whisper-tiny"
    processor: Any = transformers.WhisperProcessor.from_pretrained(entry(name).repository)
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(entry(name).repository)
    ours = {x: ncnnpy.Transcriber(pull(name), device=device, precision=x) for x in ("fp32", "fp16")}
    with tempfile.TemporaryDirectory() as folder:
        for sentence in SENTENCES:
            subprocess.run(["espeak-ng", "-w", clip := Path(folder, "clip.wav"), sentence], check=True)
            fed = processor(np.concatenate(list(samples_of(clip, print))), sampling_rate=RATE, return_tensors="pt")
            [want] = processor.batch_decode(theirs.generate(**fed, task="transcribe"), skip_special_tokens=True)
            for precision, transcribe in ours.items():
                got = transcribe(clip).text
                is_same = words(got) == words(want)
                yield is_same, f"in {precision}: {got!r}" + ("" if is_same else f", not {want!r}")


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


CHECKS = {"text": check_text, "speech": check_speech}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--device", default="vulkan", show_default=True)
def main(names: tuple[str, ...], device: str) -> None:
    failures = 0
    for name in names or CHECKS:
        try:
            for passed, finding in CHECKS[name](device):
                print(f"{'ok  ' if passed else 'FAIL'} {name}: {finding}", flush=True)
                failures += not passed
        except (ncnnpy.Error, FileNotFoundError) as error:
            print(f"FAIL {name}: {error}")
            failures += 1
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
