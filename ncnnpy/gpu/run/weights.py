"""A model's packed weights on the device. Plans share them, and a page is freed with the last plan that uses it."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from weakref import WeakValueDictionary

from ncnnpy.arrays import Array
from ncnnpy.gpu.compile.arena import place_apart
from ncnnpy.gpu.ir.layout import Storage, as_element
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory

_STAGING_BYTES = 64 << 20


@dataclass(frozen=True)
class Resident:
    buffer: Buffer
    start: int


class WeightStore:
    def __init__(self, device: Device, page_limit: int) -> None:
        self._device = device
        self._page_limit = page_limit
        self._resident: WeakValueDictionary[Hashable, Resident] = WeakValueDictionary()

    def get(self, storages: Iterable[Storage]) -> dict[Storage, Resident]:
        """Where each storage's contents are, after packing and uploading those that the device lacks."""
        keys = {x: (x.contents, x.element, x.count, x.pitch) for x in storages}
        found = {key: resident for key in keys.values() if (resident := self._resident.get(key))}
        missing = {key: storage for storage, key in keys.items() if key not in found}
        addresses, pages = place_apart(missing.values(), self._page_limit)
        buffers = [Buffer(self._device, size, Memory.DEVICE) for size in pages]
        places = {storage: Resident(buffers[page], start) for storage, (page, start) in addresses.items()}
        self._upload(places)
        for key, storage in missing.items():
            found[key] = self._resident[key] = places[storage]
        return {storage: found[key] for storage, key in keys.items()}

    def _upload(self, places: dict[Storage, Resident]) -> None:
        """Neighbours go up together, packed by several threads straight into the staging buffer."""
        runs: list[list[Storage]] = []
        for storage, place in places.items():
            first = places[runs[-1][0]] if runs else None
            if first and first.buffer is place.buffer and place.start + storage.size - first.start <= _STAGING_BYTES:
                runs[-1].append(storage)
            else:
                runs.append([storage])
        if not runs:
            return
        staging = Buffer(self._device, max(sum(x.size for x in run) for run in runs), Memory.HOST)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            for run in runs:
                first = places[run[0]]
                list(pool.map(_fill, run, [staging.bytes()[places[x].start - first.start :] for x in run]))
                commands = Commands(self._device)
                commands.copy(staging, first.buffer, first.start, sum(x.size for x in run))
                commands.finish().run()


def _fill(storage: Storage, memory: Array) -> None:
    assert storage.contents
    values = as_element(storage.contents.value(), storage.element)
    rows = memory[: storage.count * storage.element.size].view(values.dtype).reshape(*values.shape[:-1], storage.pitch)
    rows[..., : values.shape[-1]] = values
    rows[..., values.shape[-1] :] = 0
