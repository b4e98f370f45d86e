"""Which encoder writes a file, and what `--crf` means to it."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
from av.codec.codec import UnknownCodecError, find_best_pix_fmt_of_list

from ncnnpy.errors import InputError, nearest

CONTAINERS = {
    ".mp4": ("mp4", "libx264"),
    ".m4v": ("mp4", "libx264"),
    ".mov": ("mov", "libx264"),
    ".mkv": ("matroska", "libx264"),
    ".webm": ("webm", "libvpx-vp9"),
}
"""FFmpeg's name for the format of each extension, and its usual encoder."""


class Dial(NamedTuple):
    """An encoder's setting for constant quality, where lower is better."""

    usual: int
    """A value at which the loss is hard to see."""
    least: int
    most: int
    options: Mapping[str, str]
    """`{}` stands for the value."""


_QUANTISER = Dial(2, 1, 31, {"qmin": "{}", "qmax": "{}"})
DIALS = {
    "libx264*": Dial(18, 0, 51, {"crf": "{}"}),
    "libx265": Dial(20, 0, 51, {"crf": "{}", "x265-params": "log-level=none"}),
    "libvpx-vp9": Dial(24, 0, 63, {"crf": "{}", "b": "0", "row-mt": "1", "cpu-used": "4"}),
    "libvpx": Dial(10, 4, 63, {"crf": "{}", "b": "100M"}),  # VP8 needs a ceiling on its rate.
    "lib*av1": Dial(24, 1, 63, {"crf": "{}"}),
    "*_nvenc": Dial(19, 1, 51, {"rc": "vbr", "cq": "{}", "b": "0"}),
    "*_qsv": Dial(19, 1, 51, {"global_quality": "{}"}),
    "*_amf": Dial(19, 0, 51, {"rc": "cqp", "qp_i": "{}", "qp_p": "{}", "qp_b": "{}"}),
    **dict.fromkeys(("mpeg[12]video", "mpeg4", "msmpeg4*", "wmv[12]", "h26[13]", "h263p", "flv", "mjpeg"), _QUANTISER),
}


@dataclass(frozen=True)
class Encoding:
    container: str
    codec: av.Codec
    options: Mapping[str, str]

    @staticmethod
    def of(path: Path, name: str | None, crf: float | None) -> Encoding:
        container, usual = CONTAINERS[path.suffix.lower()]
        codec = _encoder(name or usual)
        if codec is None:
            known = sorted({found.name for found in map(_encoder, av.codecs_available) if found})
            raise InputError(
                f"PyAV has no video encoder {name or usual!r}: the nearest are {nearest(name or usual, known)}"
            )
        os.environ.setdefault("SVT_LOG", "1")  # SVT-AV1 has no option that keeps its banner off stderr.
        return Encoding(container, codec, _options(codec.name, crf))

    def pixel_format(self, size: tuple[int, int], is_deep: bool) -> av.VideoFormat:
        """4:2:0 plays everywhere, but needs even sides. An encoder that lacks the format gets its nearest."""
        family = "yuvj" if self.codec.canonical_name == "mjpeg" else "yuv"  # JPEG has only the full range.
        wanted = f"{family}{444 if size[0] % 2 or size[1] % 2 else 420}p{'10le' if is_deep and family == 'yuv' else ''}"
        return find_best_pix_fmt_of_list(self.codec.video_formats or [wanted], wanted)[0] or av.VideoFormat(wanted)


def _encoder(name: str) -> av.Codec | None:
    try:
        codec = av.Codec(name.lower(), "w")
    except UnknownCodecError:
        return None
    return codec if codec.type == "video" else None


def _options(name: str, crf: float | None) -> dict[str, str]:
    dial = next((dial for pattern, dial in DIALS.items() if fnmatch.fnmatchcase(name, pattern)), None)
    if dial is None:
        if crf is not None:
            raise InputError(f"the encoder {name} has no setting for constant quality: leave --crf out")
        return {}
    if crf is not None and not dial.least <= crf <= dial.most:
        raise InputError(f"--crf for {name} is from {dial.least} to {dial.most}, not {crf:g}")
    return {option: text.format(f"{dial.usual if crf is None else crf:g}") for option, text in dial.options.items()}
