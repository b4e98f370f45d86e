"""Model cards: `NAME.card.toml` beside `NAME.param` holds the flags that the model needs. See docs/model-cards.md."""

from __future__ import annotations

import difflib
import os
import sys
from pathlib import Path
from typing import Any

import tomli_w

from ncnnpy.errors import InputError
from ncnnpy.files import atomic_write, read_text
from ncnnpy.settings.labels import Labels, labels_from
from ncnnpy.settings.settings import PARSERS, Settings, parse_value, plain

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
KEYS = ("version", *PARSERS, "labels", "about")


def card_path(param: Path) -> Path:
    """Where the card of the model `param` lies, if it has one."""
    return param.parent / f"{param.stem}.card.toml"


def settings_beside(param: Path) -> Settings:
    """What the card beside `param` says. Without a card, every setting is open."""
    path = card_path(param)
    return read_card(path) if path.exists() else Settings()


def read_card(path: Path) -> Settings:
    card = _load(path)
    _check_version(card, path)
    _check_keys(card, path)
    return Settings(**{key: _setting(key, card[key], path) for key in card if key not in ("version", "about")})


def about(path: Path) -> dict[str, Any]:
    """What a card says besides the settings."""
    return dict(_load(path).get("about", {}))


def write_card(settings: Settings, path: Path) -> None:
    """Write the settings that are not open. An older card's [about] is carried over."""
    card = {"version": VERSION, **{key: plain(value) for key, value in vars(settings).items() if value is not None}}
    if settings.labels:
        card["labels"] = _written_labels(settings.labels, path)
    if settings.then and os.path.lexists(settings.then):
        card["then"] = Path(os.path.relpath(Path(settings.then).resolve(), path.parent.resolve())).as_posix()
    if path.exists() and (old := _load(path).get("about")):
        card["about"] = old
    with atomic_write(path) as file:
        tomli_w.dump(card, file)


def _written_labels(labels: Labels, card: Path) -> str | list[str]:
    """A file in the model's folder is named. Other labels are listed, so that the folder can be moved."""
    if labels.file and labels.file.resolve().is_relative_to(card.parent.resolve()):
        name = Path(os.path.relpath(labels.file.resolve(), card.parent.resolve())).as_posix()
        if name.isprintable():  # A name in a legacy encoding cannot be written as TOML.
            return name
    return labels.built_in or list(labels.lines)


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(read_text(path, "model card")))
    except (ValueError, RecursionError) as error:
        raise InputError(f"the model card {path} is not valid TOML: {error}") from error


def _check_version(card: dict[str, Any], path: Path) -> None:
    version = card.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"the model card {path} needs the line: version = {VERSION}")
    if version > VERSION:
        raise InputError(f"the model card {path} has version {version}, and this ncnnpy reads {VERSION}: upgrade it")


def _check_keys(card: dict[str, Any], path: Path) -> None:
    """Refuse a key that would have no effect, since the model would then run on the wrong input."""
    for key in card:
        if key not in KEYS:
            nearest = difflib.get_close_matches(key.lower(), KEYS, n=1)
            hint = f"did you mean {nearest[0]}?" if nearest else f"this ncnnpy knows {', '.join(KEYS)}"
            raise InputError(f"the model card {path} has the unknown key {key!r}: {hint}")
    # In TOML, a line added at the end of the file belongs to the last table.
    table = card.get("about")
    for key in (*PARSERS, "labels"):
        if isinstance(table, dict) and key in table:
            raise InputError(f"the model card {path} has {key} under [about], where it has no effect: move it above")


def _second_model(value: Any, folder: Path) -> str:
    """A path from the card's folder. A plain name that no file there has is that of a pulled model."""
    if not isinstance(value, str):
        raise InputError("write the path of a model, or the name of a pulled one")
    is_path = "/" in value or value.lower().endswith((".param", ".bin")) or os.path.lexists(folder / value)
    return str(folder / value) if value and is_path else value


def _setting(key: str, value: Any, path: Path) -> Any:
    try:
        if key == "then":
            return _second_model(value, path.parent)
        return labels_from(value, str(path), path.parent) if key == "labels" else parse_value(key, value)
    except InputError as error:
        raise InputError(f"{key} in the model card {path}: {error}") from error
