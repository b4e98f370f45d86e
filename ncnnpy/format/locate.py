"""From what a user calls a model to its .param."""

from __future__ import annotations

import os
from pathlib import Path

from ncnnpy.catalog import cached_param, pullable_card
from ncnnpy.errors import ModelError
from ncnnpy.file_kinds import other_kind

_OTHER_SUFFIXES = (".onnx", ".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".tflite", ".h5", ".gguf", ".zip")


def find_param(model: str | os.PathLike[str]) -> Path:
    """The .param that is meant by itself, by its .bin, by its folder, or by the name of a pulled model.

    A model of the user's own goes before a pulled one of the same name.
    """
    path, name = Path(model), os.fspath(model).lower()
    is_folder = os.path.isdir(path)  # noqa: PTH112, as Path.is_dir raises for a name that is too long
    if pullable_card(name) and not (_params_in(path) if is_folder else path.exists()):
        return _pulled(name)
    if is_folder:
        return _only_param(path)
    if path.suffix.lower() != ".bin" or _is_param(path):
        return path
    beside = [path.with_suffix(suffix) for suffix in (".param", ".param.bin")]
    if (param := next(filter(os.path.exists, beside), None)) is None and (what := other_kind(path, ".bin")):
        raise ModelError(f"{path} is {what}")
    return param or beside[0]


def _pulled(name: str) -> Path:
    if not cached_param(name).exists():
        raise ModelError(f"{name} is not on this machine yet: fetch it with `ncnnpy pull {name}`")
    return cached_param(name)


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
        raise ModelError(f"the folder {folder} holds several models: name one of {', '.join(x.name for x in found)}")
    return found[0]
