"""The well-known public models: a card for each in `cards/`, and where one that was pulled lies."""

from __future__ import annotations

import re
from pathlib import Path

import platformdirs

CARDS = Path(__file__).with_name("cards")
_PULL_TABLE = b"[about.pull]"


def pullable_card(name: str) -> Path | None:
    """The card of that name, if it says where the model can be fetched. Only that one file is read."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,63}", name):
        return None
    card = CARDS / f"{name}.toml"
    return card if card.is_file() and _PULL_TABLE in card.read_bytes() else None


def pullable_names() -> list[str]:
    return sorted(card.stem for card in CARDS.glob("*.toml") if pullable_card(card.stem))


def cached_folder(name: str) -> Path:
    return platformdirs.user_cache_path("ncnnpy", appauthor=False) / "models" / name


def cached_param(name: str) -> Path:
    """A model of several networks has none of this name."""
    return cached_folder(name) / f"{name}.param"


def is_pulled(name: str) -> bool:
    return any(cached_folder(name).glob("*.param"))


def card_for(fingerprint: str) -> Path | None:
    """The card that lists this fingerprint under [about]. Searching is many times as fast as parsing them all."""
    quoted = f'"{fingerprint}"'.encode()
    return next((card for card in sorted(CARDS.glob("*.toml")) if quoted in card.read_bytes()), None)
