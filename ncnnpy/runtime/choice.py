"""Which Vulkan device a name such as "auto" stands for. It imports little, so that a driver can be started early."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ncnnpy.errors import DeviceError, Error, InputError
from ncnnpy.vk.adapters import KINDS, Adapter, adapters, has_started
from ncnnpy.vk.api import vk
from ncnnpy.vk.device import open_device


def plain(choice: str) -> str:
    return str(choice).strip().lower()


def choose(device: str) -> Adapter | None:
    """None stands for the CPU."""
    if (device := plain(device)) == "cpu":
        return None
    if not (match := re.fullmatch(r"auto|vulkan(?::(\d{1,9}))?", device)):
        raise InputError(f"the device must be auto, cpu, vulkan or vulkan:N, not {device!r}")
    found = usable_adapters()
    ranks = list(KINDS.values())
    best = min(found, key=lambda adapter: (ranks.index(adapter.kind), -adapter.memory_bytes), default=None)
    if device == "auto":
        return best if best and best.kind != "software" else None
    if not best:
        raise DeviceError(f"there is no Vulkan device: {why_no_gpu()}")
    if match[1] and int(match[1]) >= len(found):
        raise DeviceError(f"there is no {device}, only {', '.join(f'vulkan:{x.index} ({x.name})' for x in found)}")
    return found[int(match[1])] if match[1] else best


def open_ahead(device: str) -> None:
    """Open a device for a model that is yet to be loaded. Loading meets any failure again, and reports it."""
    with suppress(Error):
        if adapter := choose(device):
            open_device(adapter)


@contextmanager
def opening(device: str) -> Iterator[None]:
    """Around reading a model. A driver takes tenths of a second to start, so another thread does that meanwhile."""
    if plain(device) == "cpu" or has_started() or not has_loader():
        yield
        return
    thread = threading.Thread(target=open_ahead, args=[device], name="ncnnpy-opening")
    thread.start()
    try:
        yield
    finally:
        thread.join()


def usable_adapters() -> tuple[Adapter, ...]:
    try:
        return adapters()
    except DeviceError:
        return ()


def why_no_gpu() -> str | None:
    """None if there is one."""
    try:
        kinds = {adapter.kind for adapter in adapters()}
    except DeviceError as error:
        return str(error).partition(" (")[0]
    if not kinds:
        return "the Vulkan driver finds no device"
    return "the only Vulkan device is a software one" if kinds == {"software"} else None


def has_loader() -> bool:
    try:
        vk()
    except DeviceError:
        return False
    return True
