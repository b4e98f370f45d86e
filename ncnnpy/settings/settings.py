"""The settings of a model's input and output. Each has one name and one spelling, as a flag or in a card."""

from __future__ import annotations

import dataclasses
import enum
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ncnnpy.errors import InputError
from ncnnpy.settings.labels import Labels

MAX_SIDE = 16384
MIN_TILE = 8
MAX_SCALE = 16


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
    DETECT = "detect"
    SEGMENT = "segment"
    POSE = "pose"
    OBB = "obb"
    TEXT = "text"
    EMBED = "embed"
    IMAGE = "image"
    RAW = "raw"


class HeadName(enum.Enum):
    """How a detector lays out its boxes."""

    LAYER = "layer"
    ULTRALYTICS = "ultralytics"
    END_TO_END = "end-to-end"
    YOLOV5 = "yolov5"
    YOLOX = "yolox"
    NANODET = "nanodet"
    PICODET = "picodet"
    YOLOV6 = "yolov6"
    YOLO_FASTESTV2 = "yolo-fastestv2"
    FASTESTDET = "fastestdet"
    PRIORS = "priors"
    RETINAFACE = "retinaface"
    SCRFD = "scrfd"
    YOLOV5_FACE = "yolov5-face"
    YOLOV8_FACE = "yolov8-face"
    YUNET = "yunet"
    CENTERFACE = "centerface"
    DBFACE = "dbface"
    MEDIAPIPE = "mediapipe"
    DB = "db"


class Blank(enum.Enum):
    """Where the class that stands for no character is, among those of a model that reads text."""

    FIRST = "first"
    LAST = "last"
    LISTED = "listed"  # First, and the first line of the label file stands for it.


class Range(enum.Enum):
    """A range of output values that is not two fixed numbers."""

    OWN = "own"  # Each output's lowest value to its highest.
    LOGITS = "logits"  # A sigmoid brings the values between 0 and 1.


class Edge(enum.Enum):
    """What a model that makes pictures sees beyond the picture's edge."""

    REPEAT = "repeat"
    WRAP = "wrap"


class Alpha(enum.Enum):
    """What enlarges a picture's transparency."""

    RESIZE = "resize"
    MODEL = "model"


class Colormap(enum.Enum):
    """The colours of a depth map or a matte."""

    GRAY = "gray"
    INFERNO = "inferno"
    VIRIDIS = "viridis"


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
    blank: Blank | None = None
    blob: str | None = None
    head: HeadName | None = None
    anchors: tuple[float, ...] | None = None
    keypoints: tuple[int, int] | None = None
    conf: float | None = None
    iou: float | None = None
    range: tuple[float, float] | Range | None = None
    tile: int | None = None
    scale: float | None = None
    residual: bool | None = None
    planes: tuple[float, ...] | None = None
    edge: Edge | None = None
    alpha: Alpha | None = None
    tta: bool | None = None
    cutout: bool | None = None
    colormap: Colormap | None = None
    bits: int | None = None
    keep_fp32: tuple[str, ...] | None = None
    then: str | None = None
    state: tuple[str, ...] | None = None  # Each is INPUT=OUTPUT.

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
    numbers = _parse_list(text)
    if len(numbers) not in (1, 3):
        raise InputError(f"{text!r} holds {len(numbers)} numbers: write one or three, with a dot for the decimal point")
    return numbers


def _parse_list(text: str) -> tuple[float, ...]:
    return tuple(_parse_number(part.strip()) for part in text.split(","))


def _parse_number(text: str) -> float:
    dividend, slash, divisor = text.partition("/")
    try:
        number = float(dividend) / (float(divisor) if slash else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{text!r} is not a number: write it like 127.5 or 1/255, with commas between channels")
    return number


def _parse_share(text: str) -> float:
    share = _parse_number(text.strip())
    if not 0 <= share <= 1:
        raise InputError(f"{text!r} is not between 0 and 1")
    return share


def _parse_scale(text: str) -> float:
    scale = _parse_number(text.strip().lower().strip("x"))
    if not 0 < scale <= MAX_SCALE:
        raise InputError(f"{text!r} is out of range: a scale is above 0 and at most {MAX_SCALE}")
    return scale


def _parse_tile(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text.strip()) or not MIN_TILE <= int(text) <= MAX_SIDE:
        raise InputError(f"{text!r} is not the side of a tile: write a whole number from {MIN_TILE} to {MAX_SIDE}")
    return int(text)


def _parse_range(text: str) -> tuple[float, ...] | Range:
    if (word := text.strip().lower()) in (x.value for x in Range):
        return Range(word)
    if len(ends := _parse_list(text)) != 2 or ends[0] == ends[1]:
        raise InputError(f"{text!r} is not a range: write the values of black and white, as in 0,255, or own or logits")
    return ends


def _parse_bits(text: str) -> int:
    if text.strip() not in ("8", "16"):
        raise InputError(f"{text!r} is neither 8 nor 16")
    return int(text)


def _parse_switch(text: str) -> bool:
    if (word := text.strip().lower()) not in ("true", "false"):
        raise InputError(f"{text!r} is neither true nor false")
    return word == "true"


def _parse_anchors(text: str) -> tuple[float, ...]:
    if len(sides := _parse_list(text)) % 2 or min(sides) <= 0:
        raise InputError(f"{text!r} are not anchors: write the width and the height of each, as in 10,13,16,30")
    return sides


def _parse_keypoints(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,3})(?:\s*[x,]\s*([23]))?", text.strip().lower())):
        raise InputError(f"{text!r} does not describe keypoints: write their number, then 2 or 3 values each: 17,3")
    return int(match[1]), int(match[2] or 3)


def _parse_names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _parse_state(text: str) -> tuple[str, ...]:
    pairs = _parse_names(re.sub(r"\s*=\s*", "=", text))
    if not pairs or not all(re.fullmatch("[^=]+=[^=]+", x) for x in pairs) or len(state_pairs(pairs)) < len(pairs):
        raise InputError(f"{text!r} is not state: write each input once, with the output that fills it: in1=out1")
    return pairs


def state_pairs(state: tuple[str, ...]) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in state)


def parse_bytes(text: str) -> int:
    """Read an amount of memory: `256M`, `1.5 GiB`, or a plain number of bytes. Units are powers of 1024."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?)\s*(?:([kmg])i?)?b?", text.strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"{text!r} is not an amount of memory: write it like 256M or 2G")
    return int(float(match[1]) * 1024 ** " kmg".index(match[2] or " "))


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
    "blank": _choice_parser(Blank),
    "blob": str.strip,
    "head": _choice_parser(HeadName),
    "anchors": _parse_anchors,
    "keypoints": _parse_keypoints,
    "conf": _parse_share,
    "iou": _parse_share,
    "range": _parse_range,
    "tile": _parse_tile,
    "scale": _parse_scale,
    "residual": _parse_switch,
    "planes": _parse_list,
    "edge": _choice_parser(Edge),
    "alpha": _choice_parser(Alpha),
    "tta": _parse_switch,
    "cutout": _parse_switch,
    "colormap": _choice_parser(Colormap),
    "bits": _parse_bits,
    "keep_fp32": _parse_names,
    "then": str,
    "state": _parse_state,
}


def parse_value(name: str, value: Any) -> Any:
    """Read the setting `name` from a value of Python, TOML or YAML: a sequence is as its items with commas."""
    if name == "state" and isinstance(value, Mapping):
        value = [f"{blob}={source}" for blob, source in value.items()]
    return PARSERS[name](",".join(map(str, value)) if isinstance(value, list | tuple | np.ndarray) else str(value))


def plain(value: Any) -> Any:
    """A setting's value as a card holds it. `parse_value` reads it back."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Size):
        return str(value)
    if isinstance(value, tuple):
        return plain(value[0]) if len(value) == 1 else [plain(item) for item in value]
    if isinstance(value, float):
        return "1/255" if value == 1 / 255 else int(value) if value.is_integer() else value
    return value


def as_plain(settings: Settings) -> dict[str, Any]:
    """Those that are not open, as JSON holds them."""
    known = {name: value for name, value in vars(settings).items() if value is not None}
    return {name: value.lines if isinstance(value, Labels) else plain(value) for name, value in known.items()}


def as_flags(settings: Settings) -> str:
    """Those that are not open, as a person would type them."""
    return " ".join(as_flag(name, value) for name, value in vars(settings).items() if value is not None)


def as_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{'' if value else 'no-'}{name}"
    if isinstance(value, Labels):
        value = value.built_in or value.file or f"({len(value.lines)} names)"
    items = shown if isinstance(shown := plain(value), list) else [shown]
    return f"--{name.replace('_', '-')} {','.join(f'{x:.6g}' if isinstance(x, float) else str(x) for x in items)}"
