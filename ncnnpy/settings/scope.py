"""Settings that only some models can follow. The others refuse them, so that none is ignored silently."""

from __future__ import annotations

from collections.abc import Iterable

from ncnnpy.errors import InputError
from ncnnpy.settings.settings import Alpha, Colormap, Edge, Settings, as_flag

FOR_TILES = ("residual", "edge", "alpha", "tta")
FOR_MAPS = ("cutout", "colormap")
FOR_PICTURES = (*FOR_MAPS, "edge", "alpha", "tta", "bits")

_DEFAULTS = (None, False, Edge.REPEAT, Alpha.RESIZE, Colormap.GRAY)


def is_in_use(settings: Settings, name: str) -> bool:
    return getattr(settings, name) not in _DEFAULTS


def refuse_unused(settings: Settings, names: Iterable[str], needs: str) -> None:
    for name in names:
        if is_in_use(settings, name):
            raise InputError(f"{as_flag(name, getattr(settings, name))} needs {needs}")
