"""The `metadata.yaml` that Ultralytics writes beside an exported model."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ncnnpy.errors import InputError
from ncnnpy.files import read_text
from ncnnpy.settings.labels import Labels
from ncnnpy.settings.settings import Fit, Pixel, Settings, Size, TaskName, parse_value

_OTHER_NAMES = {"semantic": "segment", "depth": "image"}
_NULLS = ("", "~", "null", "Null", "NULL")


def metadata_beside(param: Path) -> Settings:
    """What the metadata beside `param` says. Without any, every setting is open."""
    path = param.with_name("metadata.yaml")
    if not path.is_file():
        return Settings()
    import yaml

    class TextLoader(yaml.SafeLoader):
        """Guesses no value's type, which would turn the class "no" into False, and "010" into 8. `<<` still merges."""

        yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012

    try:
        metadata = yaml.load(read_text(path, "metadata"), TextLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(metadata, dict) or not {"task", "imgsz"} <= metadata.keys():
        raise InputError(f"{path} lacks the task or the imgsz of an Ultralytics export: export again, or remove it")
    try:
        return _settings({key: None if value in _NULLS else value for key, value in metadata.items()}, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _settings(metadata: dict[str, Any], path: Path) -> Settings:
    name = str(_flat(metadata, "task")).strip().lower()
    task = parse_value("task", _OTHER_NAMES.get(name, name))
    height, width = parse_value("size", _flat(metadata, "imgsz"))
    return Settings(
        size=Size(width, height),
        fit=Fit.CROP if task is TaskName.CLASSIFY else Fit.LETTERBOX,
        pixel=Pixel.GRAY if metadata.get("channels") == "1" else Pixel.RGB,
        mean=(0.0,),
        norm=(1 / 255,),
        task=task,
        labels=_labels(metadata["names"], path) if metadata.get("names") else None,
        keypoints=parse_value("keypoints", _flat(metadata, "kpt_shape")) if metadata.get("kpt_shape") else None,
    )


def _flat(metadata: dict[str, Any], key: str) -> Any:
    """A single value or a list of them. YAML's aliases can nest far more than the file's size suggests."""
    value = metadata[key]
    if any(isinstance(item, list | dict) for item in (value if isinstance(value, list) else [value])):
        raise InputError(f"{key} must be one value or a plain list")
    return value


def _labels(names: Any, path: Path) -> Labels:
    if isinstance(names, dict):
        by_index = {str(index).lstrip("0") or "0": name for index, name in names.items()}
        if missing := [i for i in range(len(names)) if str(i) not in by_index]:
            raise InputError(f"names lacks class {missing[0]}")
        names = [by_index[str(i)] for i in range(len(names))]
    if not isinstance(names, list):
        raise InputError("names must give a name for each class")
    return Labels(tuple(map(str, _flat({"names": names}, "names"))), str(path))
