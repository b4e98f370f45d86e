"""The settings that are written down for a model: beside it, or in the catalogue."""

from __future__ import annotations

from pathlib import Path

from ncnnpy import catalog
from ncnnpy.errors import InputError
from ncnnpy.format.locate import find_param
from ncnnpy.layers.fingerprint import fingerprint
from ncnnpy.layers.model import Model
from ncnnpy.settings.card import read_card, settings_beside
from ncnnpy.settings.recipes import beneath
from ncnnpy.settings.settings import Settings
from ncnnpy.settings.ultralytics import metadata_beside


def known_settings(param: Path) -> Settings:
    """What the card says, and then an export's metadata."""
    return settings_beside(param).over(metadata_beside(param))


def with_catalogue(stated: Settings, model: Model) -> Settings:
    """For commands that need only the size of the input. tasks/knowledge.py does more, for pictures."""
    card = catalog.card_for(fingerprint(model))
    return beneath(read_card(card), stated).over(stated) if card else stated


def later_models(first: Settings) -> list[tuple[Path, Settings]]:
    """The model that `then` names, the one that its card names, and so on, each with its settings."""
    found: list[tuple[Path, Settings]] = []
    then = first.then
    while then:
        param = find_param(then)
        if any(param.resolve() == earlier.resolve() for earlier, _ in found):
            raise InputError(f"the chain has no end: the key then in the cards leads back to {param}")
        found.append((param, known := known_settings(param)))
        then = known.then
    return found
