"""`ncnnpy run MODEL --prompt TEXT`: a language model's answer, printed as it is made."""

from __future__ import annotations

import sys
import time
from typing import Any

import webencodings

from ncnnpy.commands.common import blas, options, terminal
from ncnnpy.errors import InputError
from ncnnpy.tasks.language.model import LanguageModel

_STOPS = {
    "max_tokens": "the answer was cut off: a larger --max-tokens lets it go on",
    "limit": "the answer was cut off at the model's limit",
}


def generate(model: str, prompt: str, device: str, precision: str, as_json: bool = False, **how: Any) -> None:
    """`how` are the arguments of `LanguageModel.generate`."""
    prompt = _from_stdin() if prompt == "-" else prompt
    started = time.perf_counter()
    language_model = LanguageModel(model, device=device, precision=precision)
    options.mention_fallback(net := language_model.decoder)
    if net.device.id == "cpu":
        blas.release()
    answer, first = language_model.generate(prompt, **how), None
    for piece in answer:
        first = first or (time.perf_counter(), len(answer.tokens))
        if not as_json:
            terminal.stream(piece)
    ended = time.perf_counter()
    if as_json:
        terminal.print_json(answer.to_json())
    elif not answer.text.endswith("\n"):
        terminal.stream("\n")
    if answer.stop in _STOPS:
        terminal.note(_STOPS[answer.stop])
    began, early = first or (ended, 0)
    rate = f", {(len(answer.tokens) - early) / (ended - began):.1f} a second" if len(answer.tokens) > early else ""
    terminal.note(
        f"{options.where(net)}: began in {terminal.duration(began - started)}, "
        f"tokens: {len(answer.tokens)}{rate}, --seed {answer.seed}"
    )


def _from_stdin() -> str:
    try:
        text = webencodings.decode(sys.stdin.buffer.read(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise InputError("the prompt on stdin is not UTF-8 text") from error
    return str(text).replace("\r\n", "\n").removesuffix("\n")
