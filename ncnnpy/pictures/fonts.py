"""A font for a word: Pillow's own if it has the letters, and else one of the system's."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from PIL import ImageFont

Font: TypeAlias = "ImageFont.FreeTypeFont | ImageFont.ImageFont"

# Those with many scripts that Linux, Windows and macOS come with. Pillow looks for them in the system's folders.
_USUAL = (
    *("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc"),
    *("segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf", "LeelawUI.ttf"),
    *("Arial Unicode.ttf", "Hiragino Sans GB.ttc", "AppleSDGothicNeo.ttc"),
)
_NO_CHARACTER = "\U0010ffff"


def font_for(word: str, size: int) -> Font:
    """If no font has all the letters, it is the one that lacks the fewest."""
    best, lacking = ImageFont.load_default(size), len(word)
    if word.isascii():
        return best
    for font in _fonts(word, size):
        if (count := _lacking(font, word)) < lacking:
            best, lacking = font, count
        if not lacking:
            break
    return best


def _fonts(word: str, size: int) -> Iterator[Font]:
    yield ImageFont.load_default(size)
    yield from filter(None, (_opened(name, size) for name in _USUAL))
    charset = " ".join(f"{ord(letter):x}" for letter in sorted(set(word)))
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        asked = subprocess.run(["fc-match", "-f", "%{file}", f":charset={charset}"], capture_output=True, timeout=5)
        if font := _opened(asked.stdout, size):
            yield font


@lru_cache(maxsize=64)
def _opened(name: str | bytes, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


def _lacking(font: Font, word: str) -> int:
    """A font draws the same box for each character that it does not have."""
    box = bytes(font.getmask(_NO_CHARACTER))
    return sum(bytes(font.getmask(letter)) == box for letter in word)
