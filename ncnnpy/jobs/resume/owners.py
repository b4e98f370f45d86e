"""Which input of a job an earlier line of results belongs to, however either path is spelt or linked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ncnnpy.jobs.inputs import Item
from ncnnpy.jobs.resume.stamps import Stamps, origin_in_version_1

Origin = tuple[str, str | None]
"""The input that a line names, and its stamp. A failure has none."""


class Owner(NamedTuple):
    item: Item
    is_current: bool


class Owners:
    def __init__(self, items: Sequence[Item], stamps: Stamps, origins: Callable[[], Iterable[Origin]]) -> None:
        """`origins` gives those of all the earlier lines."""
        self._items, self._stamps, self._origins = items, stamps, origins
        self._aliases: dict[str, str] = {}

    def of(self, name: str, stamp: str | None) -> Owner | None:
        if item := self._in_same_place(name, stamp):
            return Owner(item, stamp is not None and self._stamps.is_current(stamp, item))
        # The line may be of another name for the file: a link to it, or one that it links to.
        named = Item(name)
        item = self._by_identity.get(named.identity)
        if not (item and stamp and item.name not in self._with_own_lines and self._is_in_place(named, stamp)):
            return None
        # A new line takes the place of one name's line, and never of two.
        if self._aliases.setdefault(item.name, name) != name:
            return None
        return Owner(item, self._stamps.is_current(stamp, named))

    def _in_same_place(self, name: str, stamp: str | None) -> Item | None:
        _, *digests = (stamp or "").split("-")
        if len(digests) > 1:
            return next(filter(None, map(self._by_place.get, digests[1:])), None)
        # A failure or a stamp of version 1 has no place, so the name is read from the present folder.
        named = self._by_name.get(name) or self._by_place.get(self._stamps.places(Item(name))[0])
        if digests and not (named and origin_in_version_1(named) == digests[0]):
            return self._by_old_origin.get(digests[0], named)
        return named

    def _is_in_place(self, named: Item, stamp: str) -> bool:
        """Whether a line's name still means the file that it meant then. It may have been typed in another folder."""
        return not {*self._stamps.places(named), origin_in_version_1(named)}.isdisjoint(stamp.split("-"))

    @cached_property
    def _by_name(self) -> dict[str, Item]:
        return {item.name: item for item in self._items}

    @cached_property
    def _by_place(self) -> dict[str, Item]:
        return {place: item for item in self._items for place in self._stamps.places(item)}

    @cached_property
    def _by_old_origin(self) -> dict[str, Item]:
        return {origin_in_version_1(item): item for item in self._items}

    @cached_property
    def _by_identity(self) -> dict[int | None, Item]:
        return {key: item for item in self._items if (key := item.identity)}

    @cached_property
    def _with_own_lines(self) -> set[str]:
        return {item.name for origin in set(self._origins()) if (item := self._in_same_place(*origin))}
