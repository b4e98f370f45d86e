"""From what a user calls a model to its files, and the settings that lie beside them."""

from __future__ import annotations

from pathlib import Path

from ncnnpy.errors import ModelError
from ncnnpy.settings.card import settings_beside
from ncnnpy.settings.settings import Settings
from ncnnpy.settings.ultralytics import metadata_beside


def find_param(model: Path) -> Path:
    """The .param that is meant by itself, by its .bin or by its folder."""
    if model.is_dir():
        return _only_param(model)
    if model.suffix.lower() != ".bin" or _is_param(model):
        return model
    beside = [model.with_suffix(suffix) for suffix in (".param", ".param.bin")]
    return next(filter(Path.exists, beside), beside[0])


def known_settings(param: Path) -> Settings:
    """What the card says, and then an export's metadata."""
    return settings_beside(param).over(metadata_beside(param))


def _is_param(path: Path) -> bool:
    return path.name.lower().endswith((".param", ".param.bin"))


def _only_param(folder: Path) -> Path:
    try:
        found = sorted(path for path in folder.iterdir() if _is_param(path) and not path.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot read the folder {folder}: {error.strerror}") from error
    # pnnx leaves a model in its own format beside the one for ncnn.
    found = [path for path in found if not path.name.lower().endswith(".pnnx.param")] or found
    if not found:
        raise ModelError(f"the folder {folder} holds no .param file")
    if len(found) > 1:
        raise ModelError(f"the folder {folder} holds several models: name one of {', '.join(x.name for x in found)}")
    return found[0]
