"""From tokens back to text, and the files that list them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import tokenizers
from tokenizers import decoders

from ncnnpy.files import read_text

if not tokenizers.__version__.startswith("0."):
    raise ImportError(f"tokenizers {tokenizers.__version__} has another interface")

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
"""How SentencePiece writes a space."""
_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": "\t"}


class Vocabulary:
    def __init__(self, path: Path, is_byte_level: bool) -> None:
        """The file has a token on each line."""
        self.tokens = lines_of(path, "vocabulary")
        self._decoder: decoders.Decoder = decoders.ByteLevel()
        if not is_byte_level:
            self.tokens = [_ESCAPES.get(token, token) for token in self.tokens]
            self._decoder = decoders.Sequence([decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()])

    def ids(self) -> dict[str, int]:
        """A token that is listed twice has its first id."""
        return {token: index for index, token in reversed(list(enumerate(self.tokens)))}

    def text(self, ids: Iterable[int]) -> str:
        return str(self._decoder.decode([self.tokens[index] for index in ids]))

    def pieces(self, ids: Iterable[int]) -> Iterator[str]:
        """The text as its tokens come. A character whose bytes are in several tokens waits for the last."""
        waiting: list[int] = []
        for index in ids:
            waiting.append(index)
            if not (piece := self.text(waiting)).endswith("\N{REPLACEMENT CHARACTER}"):
                waiting.clear()
                yield piece
        if waiting:
            yield self.text(waiting)


def lines_of(path: Path, what: str) -> list[str]:
    """An empty line counts, and a token may hold the rarer characters at which `splitlines` would cut."""
    return read_text(path, what).replace("\r\n", "\n").removesuffix("\n").split("\n")
