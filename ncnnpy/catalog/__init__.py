"""The well-known public models: a card for each in `cards/`, and where one that was pulled lies."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import platformdirs

CARDS = Path(__file__).with_name("cards")


@dataclass(frozen=True)
class HubModel:
    """An ImageNet classifier that timm publishes on Hugging Face."""

    repository: str
    license: str
    architecture: str
    """Names its converter in `zoo.pull`."""


CATALOG = {
    "resnet18": HubModel("timm/resnet18.a1_in1k", "Apache-2.0", "resnet18"),
}


def cached_param(name: str) -> Path:
    return platformdirs.user_cache_path("ncnnpy", appauthor=False) / "models" / name / f"{name}.param"


def card_for(fingerprint: str) -> Path | None:
    """The card that lists this fingerprint under [about]. Searching is many times as fast as parsing them all."""
    quoted = f'"{fingerprint}"'.encode()
    return next((card for card in sorted(CARDS.glob("*.toml")) if quoted in card.read_bytes()), None)
