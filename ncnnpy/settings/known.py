"""The settings that lie beside a model."""

from __future__ import annotations

from pathlib import Path

from ncnnpy.settings.card import settings_beside
from ncnnpy.settings.settings import Settings
from ncnnpy.settings.ultralytics import metadata_beside


def known_settings(param: Path) -> Settings:
    """What the card says, and then an export's metadata."""
    return settings_beside(param).over(metadata_beside(param))
