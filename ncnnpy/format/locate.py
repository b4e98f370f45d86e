"""From what a user calls a model to its .param."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ncnnpy.catalog import cached_folder, cached_param, is_pulled, pullable_card
from ncnnpy.errors import ModelError
from ncnnpy.file_kinds import other_kind

_OTHER_SUFFIXES = (".onnx", ".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".tflite", ".h5", ".gguf", ".zip")
_FBANK = "_fbank.ncnn.param"
_WHISPER_PART = re.compile(r"(.+)_(?:fbank|encoder|decoder|embed_token|embed_position|proj_out)\.ncnn\.(?:param|bin)")


def find_param(model: str | os.PathLike[str]) -> Path:
    """The .param that is meant by itself, by its .bin, by its folder, or by the name of a pulled model."""
    path = model_path(model)
    if os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises for a name that is too long
        return _only_param(path)
    if path.suffix.lower() != ".bin" or _is_param(path):
        return path
    beside = [path.with_suffix(suffix) for suffix in (".param", ".param.bin")]
    if (param := next(filter(os.path.exists, beside), None)) is None and (what := other_kind(path, ".bin")):
        raise ModelError(f"{path} is {what}")
    return param or beside[0]


def model_path(model: str | os.PathLike[str]) -> Path:
    """The file or the folder that is meant. A model of the user's own goes before a pulled one of the same name."""
    path, name = Path(model), os.fspath(model).lower()
    if not pullable_card(name) or (_params_in(path) if path.is_dir() else path.exists()):
        return path
    if not is_pulled(name):
        raise ModelError(f"{name} is not on this machine yet: fetch it with `ncnnpy pull {name}`")
    return pulled_path(name)


def pulled_path(name: str) -> Path:
    """Its .param, or the folder of a model of several networks."""
    return cached_param(name) if cached_param(name).exists() else cached_folder(name)


def whisper_stems(path: Path) -> list[Path]:
    """What the names of a Whisper model's files start with: for each model in a folder, or for one file's model."""
    if os.path.isdir(path):  # noqa: PTH112
        stems = [x.with_name(x.name.removesuffix(_FBANK)) for x in _params_in(path) if x.name.endswith(_FBANK)]
    else:
        stems = [path.parent / match[1]] if (match := _WHISPER_PART.fullmatch(path.name)) else []
    return [x for x in stems if all(os.path.isfile(f"{x}{end}") for end in (_FBANK, "_encoder.ncnn.param"))]  # noqa: PTH113


def _is_param(path: Path) -> bool:
    return path.name.lower().endswith((".param", ".param.bin"))


def _params_in(folder: Path) -> list[Path]:
    try:
        found = sorted(path for path in folder.iterdir() if _is_param(path) and not path.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot read the folder {folder}: {error.strerror}") from error
    # pnnx leaves a model in its own format beside the one for ncnn.
    return [path for path in found if not path.name.lower().endswith(".pnnx.param")] or found


def _only_param(folder: Path) -> Path:
    found = _params_in(folder)
    if not found:
        others = sorted(path for path in folder.iterdir() if path.suffix.lower() in _OTHER_SUFFIXES)
        hints = (f": {path.name} is {what}" for path in others if (what := other_kind(path, ".bin")))
        raise ModelError(f"the folder {folder} holds no .param file{next(hints, '')}")
    if len(found) > 1:
        hint = "; as a language model, it takes --prompt" if (folder / "model.json").exists() else ""
        names = ", ".join(x.name for x in found)
        raise ModelError(f"the folder {folder} holds several models: name one of {names}{hint}")
    return found[0]
