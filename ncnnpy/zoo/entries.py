"""The models that can be pulled: the cards of the catalogue that have the table [about.pull]."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ncnnpy.catalog import pullable_card, pullable_names
from ncnnpy.errors import InputError, nearest
from ncnnpy.settings.card import about, read_card


class RemoteFile(NamedTuple):
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    license: str
    repository: str
    """On GitHub, or on Hugging Face for a model that has a converter."""
    commit: str
    files: Mapping[str, RemoteFile]
    """By role: "param", "bin" and perhaps "labels"."""
    converter: str
    size: int
    """In bytes, without the second model of a chain."""
    then: str | None
    example: str
    """What follows its name in a first `ncnnpy run`."""

    @property
    def caution(self) -> str:
        """What a user must know before building on it, if anything."""
        words = self.license.lower()
        if "non-commercial" in words:
            return "not for commercial use"
        return "no licence is given, so ask its makers before you use it in a product" if "not stated" in words else ""

    def with_chain(self) -> list[Entry]:
        """All that must be there for it to run, itself last."""
        return [*(entry(self.then).with_chain() if self.then else ()), self]


def entry(name: str) -> Entry:
    card = pullable_card(name.lower())
    if card is None:
        hint = nearest(name.lower(), pullable_names(), 3)
        raise InputError(f"there is no model {name!r} to pull; nearest: {hint}. `ncnnpy pull` lists them all")
    credit = about(card)
    table = credit["pull"]
    files = {role: RemoteFile(**table[role]) for role in ("param", "bin", "labels") if role in table}
    return Entry(
        card.stem,
        table.get("description", credit["description"]),
        credit["license"],
        table["repository"],
        table.get("commit", ""),
        files,
        table.get("converter", ""),
        table.get("size") or sum(file.size for file in files.values()),
        read_card(card).then,
        table.get("example", "photo.jpg"),
    )
