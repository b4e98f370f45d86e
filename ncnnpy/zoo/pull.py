"""Putting a model of the catalogue into the user's cache."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ncnnpy.catalog import cached_param
from ncnnpy.format.locate import pulled_path
from ncnnpy.zoo.entries import Entry, entry


def pull(name: str, announce: Callable[[Entry], None] = lambda _: None) -> Path:
    """Where it then lies. The second model of a chain comes first, so that no model is left without it."""
    wanted = entry(name)
    for source in wanted.with_chain():
        announce(source)
        # Each of the two ways takes long to import.
        if source.converter:
            from ncnnpy.zoo.hub import convert

            convert(source)
        else:
            from ncnnpy.zoo.github import fetch

            fetch(source, cached_param(source.name))
    return pulled_path(wanted.name)
