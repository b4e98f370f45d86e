"""Naming a file that was given as a model or a picture, and is something else."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal[".param", ".bin", "picture"]
"""What a file was given as."""

START_BYTES = 4096


class _Kind(NamedTuple):
    start: bytes
    """A regular expression for the file's first bytes."""
    name: str
    advice: str
    roles: tuple[Role, ...] = (".param", ".bin", "picture")


_MODEL: tuple[Role, ...] = (".param", ".bin")
_CONVERT = "convert it to ncnn's format with pnnx"
_BY_ONNX = "export it to ONNX, and convert that with pnnx"
_ORDER = "the model comes first, and then its input"
_SWAPPED = "were the .param and the .bin swapped?"
_TEXT = rb"(\xef\xbb\xbf)?\s*"
_PARAM = _TEXT + rb"7767517\s|\xdd\x85\x76\x00"
_PICTURE = (
    rb"\x89PNG|\xff\xd8\xff[\xc0-\xef]|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0{4}|....ftyp(avi|hei|mif)"
)
_VIDEO = rb"....ftyp(isom|mp4|qt|M4V|3gp)|\x1a\x45\xdf\xa3|RIFF....AVI "

_MODELS = (
    (rb"PK\x03\x04.*/(data\.pkl|byteorder|version)", "a PyTorch checkpoint", _CONVERT),
    (rb"\x80[\x02-\x05](\x8a\x0a|\x95|}[q(]|c\w+[.\n])", "a PyTorch checkpoint or another pickle", _CONVERT),
    # Protocol buffers have no magic number. ONNX starts with its version, and then its producer or its graph.
    (rb"\x08[\x03-\x1f](\x12[\x00-\x7f]|\x3a|\x28\x00)", "an ONNX model", _CONVERT),
    (rb'...\0{5}\{\s*"', "a safetensors file of weights", "load it into its PyTorch model, and convert that with pnnx"),
    (rb"....TFL3", "a TensorFlow Lite model", _BY_ONNX),
    (rb"\x89HDF\r\n", "a Keras model or another HDF5 file", _BY_ONNX),
    (rb"GGUF", "a GGUF model", "convert the PyTorch model that it was made from with pnnx"),
    (rb"ftrt", "a TensorRT engine", "convert the ONNX model that it was made from with pnnx"),
    (_TEXT + rb"(<\?xml[^>]*>\s*)?<net\s", "an OpenVINO model", "convert the model that it was made from with pnnx"),
    (_TEXT + rb"\[net(work)?\]", "a Darknet model", "convert it with darknet2ncnn"),
    (_TEXT + rb'(name|input): *"[^\0]*\blayers? *\{', "a Caffe model", "convert it with caffe2ncnn"),
)

# The first match counts.
_KINDS = (
    _Kind(rb"\Z", "empty (0 bytes)", "did a download or a copy fail?"),
    _Kind(rb"\0+\Z", "filled with zeros", "did a download or a copy fail?", ("picture",)),
    _Kind(_TEXT + rb"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"),
    _Kind(rb"[./]*(\.git)?/annex/objects/", "a git-annex pointer", "fetch the real file with `git annex get`"),
    _Kind(rb"\0\x05\x16\x07", "metadata that macOS left", "use the file whose name lacks the `._`"),
    _Kind(rb"L\0\0\0\x01\x14\x02\0", "a Windows shortcut", "use the file that it points to"),
    _Kind(
        _TEXT + rb"(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(?i:!doctype\s+html|html|head|body|meta|script|title)\b",
        "an HTML page",
        "download the raw file, not the web page that shows it",
    ),
    _Kind(
        _TEXT + rb'([45]\d\d\b[^\n]{3,40}\s*\Z|(?i:(\w+ )?not found)|(<\?xml[^>]*>\s*)?<Error>|\{\s*"error")',
        "a web server's error message",
        "download it again",
    ),
    *(_Kind(start, name, advice, _MODEL) for start, name, advice in _MODELS),
    *(_Kind(start, name, "give a picture as the input", ("picture",)) for start, name, _ in _MODELS),
    _Kind(_PARAM, "a .param", _SWAPPED, (".bin",)),
    _Kind(_PARAM, "an ncnn model's .param", _ORDER, ("picture",)),
    _Kind(rb"\x47\x6b\x30\x01", "an ncnn model's .bin of weights", "name only the .param, as the model", ("picture",)),
    _Kind(_PICTURE, "a picture", _ORDER, _MODEL),
    _Kind(rb"\x93NUMPY", "a NumPy array", _ORDER, _MODEL),
    _Kind(rb"\x93NUMPY", "a NumPy array", "give it a name that ends in .npy", ("picture",)),
    _Kind(_VIDEO, "a video", _ORDER, _MODEL),
    _Kind(_VIDEO, "a video", "is its name right?"),
    _Kind(rb"%PDF-", "a PDF document", "save its pages as PNG", ("picture",)),
    _Kind(_TEXT + rb"(<[?!][^>]*>\s*)*<svg\b", "an SVG drawing", "save it as PNG", ("picture",)),
    _Kind(rb"PK\x03\x04", "a zip archive", "unpack it first"),
    _Kind(
        rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar", "an archive", "unpack it first"
    ),
)


def other_kind(source: Path | bytes, role: Role) -> str | None:
    """What a file is, with advice, if it is plainly not what it was given as. The text can follow "NAME is ".

    `source` is its path, or at least its first `START_BYTES`. Ask only after reading has failed: the first bytes of
    good weights can look like anything.
    """
    try:
        start = source[:START_BYTES] if isinstance(source, bytes) else _start_of(source)
    except OSError:
        return None
    matches = (kind for kind in _KINDS if role in kind.roles and re.match(kind.start, start, re.DOTALL))
    return next((f"{kind.name}; {kind.advice}" for kind in matches), None)


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        raise OSError("reading a pipe would wait for a writer")
    with path.open("rb") as file:
        return file.read(START_BYTES)
