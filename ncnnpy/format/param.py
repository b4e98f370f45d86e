"""The text form of a .param file.

    7767517
    LAYERS BLOBS
    Type name BOTTOMS TOPS bottom... top... key=value...

A value is a number, an array `1,2,3`, or text, quoted if it has spaces. Key -233xx is the old form of
array key xx, with the length in front.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import webencodings

from ncnnpy.errors import ModelError
from ncnnpy.format.source import ModelFile

MAGIC = 7767517
OLD_ARRAY_KEY = -23300
MAX_LAYERS = 100_000

_WORD = re.compile(r'(?:-?\d{1,9}="[^"]*"|[^ \t])+')
_WHOLE = re.compile(r"[-+]?\d{1,18}", re.ASCII)
_REAL = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|nan)", re.ASCII | re.IGNORECASE)


class Bits(NamedTuple):
    """Four bytes from a binary .param, which does not say whether they are an int or a float."""

    as_int: int
    as_float: float


Number: TypeAlias = "int | float | Bits"
Value: TypeAlias = "Number | str | list[Number]"


@dataclass(frozen=True)
class LayerLine:
    place: str
    """The file and the line, for messages."""
    type: str
    name: str
    bottoms: tuple[str, ...]
    tops: tuple[str, ...]
    values: Mapping[int, Value]


def parse_text(source: ModelFile) -> list[LayerLine]:
    text, _ = webencodings.decode(source.data, "utf-8", errors="backslashreplace")
    rows = [
        (number, words) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if (words := _WORD.findall(line))
    ]
    if source.data and not source.data.strip(b"\0"):
        raise ModelError(f"{source.name} is filled with zeros; did a download or a copy fail?")
    if not rows or rows[0][1] != [str(MAGIC)]:
        hint = (
            "it is binary: were the .param and the .bin of weights swapped?" if "\0" in text else "is it an ncnn model?"
        )
        raise source.error(f"it does not start with the number {MAGIC}; {hint}")
    if len(rows) < 2 or len(rows[1][1]) != 2 or not all(map(_WHOLE.fullmatch, rows[1][1])):
        raise ModelError(f"{source.name}: the second line should hold the counts of layers and blobs")
    # The blob count is often wrong, and is not needed.
    count = int(rows[1][1][0])
    check_layer_count(f"{source.name}: line {rows[1][0]}", count)
    if len(rows) - 2 < count:
        raise ModelError(
            f"{source.name} is truncated: it ends at line {rows[-1][0]}, after {len(rows) - 2} of {count} layers. "
            f"If layers were removed on purpose, lower the count on line {rows[1][0]}"
        )
    # Published models have layers past the count, and lowering it is a known way to cut a model short.
    if past := [number for number, words in rows[2 + count :] if len(words) >= 4 and words[2].isdecimal()]:
        warnings.warn(
            f"{source.name} holds {count + len(past)} layers, but the count in its header is {count}, so those from "
            f"line {past[0]} on are ignored, as in ncnn. To run them, raise the count on line {rows[1][0]}",
            stacklevel=2,
        )
    return [_layer(f"{source.name}, line {number}", words) for number, words in rows[2 : 2 + count]]


def check_layer_count(place: str, count: int) -> None:
    if not 1 <= count <= MAX_LAYERS:
        raise ModelError(f"{place} declares {count} layers; a model has 1 to {MAX_LAYERS:,}")


def _layer(place: str, words: list[str]) -> LayerLine:
    if len(words) < 4 or not all(_WHOLE.fullmatch(word) and int(word) >= 0 for word in words[2:4]):
        raise ModelError(f"{place}: expected a type, a name and the counts of input and output blobs")
    tops = 4 + int(words[2])
    keys = tops + int(words[3])
    if len(words) < keys:
        raise ModelError(f"{place}: layer {words[1]!r} names {len(words) - 4} of its {keys - 4} blobs")
    try:
        values = dict(map(_setting, words[keys:]))
    except ValueError as error:
        raise ModelError(f"{place}: layer {words[1]!r}: {error}") from error
    return LayerLine(place, words[0], words[1], tuple(words[4:tops]), tuple(words[tops:keys]), values)


def _setting(word: str) -> tuple[int, Value]:
    name, equals, text = word.partition("=")
    if not equals or not _WHOLE.fullmatch(name) or not text:
        raise ValueError(f"expected key=value, not {word!r}")
    key = int(name)
    if key <= OLD_ARRAY_KEY:
        length, *items = map(_number, text.rstrip(",").split(","))
        if length != len(items):
            raise ValueError(f"array {key} declares {length} values and has {len(items)}")
        return OLD_ARRAY_KEY - key, items
    if text[0] == '"' or (text[0].isalpha() and not _REAL.fullmatch(text.partition(",")[0])):
        return key, text.strip('"')
    return key, list(map(_number, text.rstrip(",").split(","))) if "," in text else _number(text)


def _number(text: str) -> Number:
    if _WHOLE.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    # Some converters wrote C's `2.f`, which ncnn used to read.
    if text.endswith("f") and "." in text and _REAL.fullmatch(text[:-1]):
        return float(text[:-1])
    raise ValueError(f"{text!r} is not a number")
