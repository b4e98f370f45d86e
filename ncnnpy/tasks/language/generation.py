"""One answer of a language model, while it is made and afterwards."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ncnnpy.tasks.language.tokenizer import Tokenizer


class Generation(Iterator[str]):
    """The pieces of an answer's text. The model runs as they are asked for. Get one from `LanguageModel.generate`."""

    def __init__(self, prompt: list[int], seed: int, chosen: Generator[int, None, str], tokenizer: Tokenizer) -> None:
        """`chosen` returns why it has stopped."""
        self.prompt_tokens = prompt
        self.seed = seed
        """With this seed, the same device gives the same answer again."""
        self.text = ""
        """The pieces so far."""
        self.tokens: list[int] = []
        """Theirs, without the one that ends the answer."""
        self._ending: list[str] = []
        self._pieces = tokenizer.vocabulary.pieces(_recorded(chosen, self.tokens, self._ending))

    @property
    def stop(self) -> str | None:
        """Why it has ended, if it has: "end" by the model's choice, "max_tokens", or "limit" for the model's own."""
        return next(iter(self._ending), None)

    def __next__(self) -> str:
        self.text += (piece := next(self._pieces))
        return piece

    def to_json(self) -> dict[str, Any]:
        """The whole answer, as `ncnnpy run --json` prints it. What is not made yet is made first."""
        for _ in self:
            pass
        counts = {"prompt_tokens": len(self.prompt_tokens), "tokens": list(self.tokens)}
        return {"task": "generate", "text": self.text, **counts, "stop": self.stop, "seed": self.seed, "doubts": []}


def _recorded(chosen: Generator[int, None, str], tokens: list[int], ending: list[str]) -> Iterator[int]:
    """It holds no reference to the answer, so one that is dropped gives back its cache at once."""
    try:
        while True:
            tokens.append(next(chosen))
            yield tokens[-1]
    except StopIteration as end:
        ending.append(end.value)
