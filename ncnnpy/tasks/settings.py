"""The settings of a model's input and output. Each has one name and one spelling, as a flag or in a card."""

from __future__ import annotations

import dataclasses
import enum
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ncnnpy.errors import InputError
from ncnnpy.tasks.labels import Labels

MAX_SIDE = 16384


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Fit(enum.Enum):
    """How a picture is brought to a size of other proportions."""

    STRETCH = "stretch"
    CROP = "crop"
    LETTERBOX = "letterbox"


class Pixel(enum.Enum):
    """The channels that a model takes, in order."""

    RGB = "rgb"
    BGR = "bgr"
    GRAY = "gray"

    @property
    def channels(self) -> int:
        return 1 if self is Pixel.GRAY else 3


class TaskName(enum.Enum):
    """What the outputs mean."""

    CLASSIFY = "classify"
    RAW = "raw"


@dataclass(frozen=True)
class Settings:
    """What one source, such as the flags or a card, says about a model. None is a setting that it leaves open."""

    size: Size | None = None
    fit: Fit | None = None
    pixel: Pixel | None = None
    mean: tuple[float, ...] | None = None
    norm: tuple[float, ...] | None = None
    task: TaskName | None = None
    labels: Labels | None = None

    def over(self, weaker: Settings) -> Settings:
        """These settings, with the open ones taken from `weaker`."""
        return dataclasses.replace(weaker, **{name: value for name, value in vars(self).items() if value is not None})


def parse_size(text: str) -> Size:
    """Read `640x480` or `640,480`, width first, or `640` for a square."""
    match = re.fullmatch(r"(\d{1,9})(?:\s*[x\N{MULTIPLICATION SIGN},]\s*(\d{1,9}))?", text.strip().lower())
    if not match:
        raise InputError(f"{text!r} is not a size: write the width and the height, as in 640x480")
    size = Size(int(match[1]), int(match[2] or match[1]))
    if not all(1 <= side <= MAX_SIDE for side in size):
        raise InputError(f"{size} is out of range: a side has 1 to {MAX_SIDE} pixels")
    return size


def parse_numbers(text: str) -> tuple[float, ...]:
    """Read one number or three with commas. Each may be a quotient, such as `1/255`."""
    numbers = tuple(_parse_number(part.strip()) for part in text.split(","))
    if len(numbers) not in (1, 3):
        raise InputError(f"{text!r} holds {len(numbers)} numbers: write one or three, with a dot for the decimal point")
    return numbers


def _parse_number(text: str) -> float:
    dividend, slash, divisor = text.partition("/")
    try:
        number = float(dividend) / (float(divisor) if slash else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{text!r} is not a number: write it like 127.5 or 1/255, with commas between channels")
    return number


Choice = TypeVar("Choice", bound=enum.Enum)


def _choice_parser(choices: type[Choice]) -> Callable[[str], Choice]:
    def parse(text: str) -> Choice:
        try:
            return choices(text.strip().lower())
        except ValueError:
            raise InputError(f"{text!r} is not one of {', '.join(choice.value for choice in choices)}") from None

    return parse


# Every setting but `labels`, which names a file.
PARSERS: dict[str, Callable[[str], Any]] = {
    "size": parse_size,
    "fit": _choice_parser(Fit),
    "pixel": _choice_parser(Pixel),
    "mean": parse_numbers,
    "norm": parse_numbers,
    "task": _choice_parser(TaskName),
}
