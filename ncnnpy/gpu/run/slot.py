"""All the memory that one run writes, and the commands that are recorded for it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ncnnpy.arrays import Array, Corner
from ncnnpy.gpu.ir.layout import Place
from ncnnpy.gpu.kernels.optional import VARIABLE
from ncnnpy.gpu.run.arrays import BufferPool, GpuArray
from ncnnpy.gpu.run.caches import GpuCaches
from ncnnpy.gpu.run.landing import Landing, Landings, mapped
from ncnnpy.gpu.run.linking import Linked, allocating
from ncnnpy.gpu.run.rasters import parcel
from ncnnpy.gpu.run.status import FLAG_BYTES, OVERFLOWED, STALLED, Status
from ncnnpy.gpu.run.transfer import copy_all
from ncnnpy.laps import lap
from ncnnpy.raster import Shot
from ncnnpy.rounding import power_of_two
from ncnnpy.vk.commands import Commands, Launch
from ncnnpy.vk.memory import Buffer, Memory, Region, mapped_on_device

_MAX_RECORDINGS = 16
_LEAST_PICTURE_BYTES = 1 << 20


class Recording(NamedTuple):
    """Buffers are baked into commands, so each choice of a landing and of external buffers has its own."""

    pages: Mapping[Place, Sequence[Buffer | Region]]
    commands: Commands


class Slot:
    def __init__(self, linked: Linked) -> None:
        device, schedule = linked.context.device, linked.schedule
        self.linked, self._device = linked, device
        self.pages = {
            Place.ARENA: [Buffer(device, size, Memory.DEVICE) for size in schedule.pages[Place.ARENA]],
            Place.UPLOAD: [mapped_on_device(device, size) for size in schedule.pages[Place.UPLOAD]],
        }
        self.status = Status(device, linked.last_counter)
        self._can_relay = linked.last_counter > 0 and self.status.buffer.is_on_device
        uploads = [page.bytes() for page in self.pages[Place.UPLOAD]]
        self._inputs = [
            list(mapped(uploads, x, schedule)) if x.storage.place is Place.UPLOAD else None for x in schedule.inputs
        ]
        self._pictures: dict[int, Buffer] = {}
        """By the position of their input. They grow to hold the largest so far."""
        self._pools = {
            i: BufferPool(device, x.storage.size)
            for i, x in enumerate(schedule.outputs)
            if x.storage.place is Place.EXTERNAL
        }
        self._landings = Landings(linked)
        self._recordings: dict[tuple[object, ...], Recording] = {}
        self._with_caches: WeakKeyDictionary[GpuCaches, dict[tuple[object, ...], Recording]] = WeakKeyDictionary()
        """A recording keeps its buffers alive, so these end with their session's caches."""
        if not schedule.pages[Place.EXTERNAL] and not schedule.caches:
            self._recording(self._landings.all[0], [], None)

    def run(self, inputs: Sequence[Sequence[Any]], caches: GpuCaches | None = None) -> tuple[list[Any], bool]:
        """The results, and whether a value overflowed fp16 on the way."""
        lap("find the plan")
        externals = self._fill(inputs)
        lap("copy in")
        self.status.flags[0] = 0
        leases = {}
        if self._pools:
            with allocating(self._device, self.linked.schedule):
                leases = {i: pool.lease() for i, pool in self._pools.items()}
        landing, lend = self._landings.free()
        self._buffers = landing, [*externals, *(lease.buffer for lease in leases.values())]
        results: list[Any] = landing.run(self._recording(*self._buffers, caches).commands, lend)
        flags = self.status.flags[0]
        if flags & STALLED:
            self._stop_relaying()
            return self.run(inputs, caches)
        if not lend:
            results = landing.copy_to_keep() if self._landings.lends else landing.copy()
        for i, lease in leases.items():
            results.insert(i, GpuArray(lease, self.linked.schedule.outputs[i].shape, np.dtype(np.float32)))
        lap("copy out")
        return results, bool(flags & OVERFLOWED)

    def latest(self, caches: GpuCaches | None = None) -> Recording:
        """That of the last run."""
        return self._recording(*self._buffers, caches)

    def first_to_overflow(self, caches: GpuCaches | None) -> tuple[str, ...]:
        """The layers of that dispatch. The last run is repeated with a flag for each."""
        launches = self.linked.launches(self.latest(caches).pages, self.status.buffer, relays=False)
        with allocating(self._device, self.linked.schedule):
            flags, commands = Buffer(self._device, FLAG_BYTES * len(launches), Memory.HOST), Commands(self._device)
            raised = flags.bytes().view(np.uint32).reshape(len(launches), -1)[:, 0]
            raised[:] = 0
            for i, launch in enumerate(launches):
                if isinstance(launch, Launch):
                    storage = (*launch.bindings.storage[:-1], Region(flags, FLAG_BYTES * i, FLAG_BYTES))
                    launches[i] = launch._replace(bindings=launch.bindings._replace(storage=storage))
            commands.launch(self.linked.context.pipelines, launches)
            commands.finish().run()
        return self.linked.steps[raised.argmax()].dispatch.layers if raised.any() else ()

    def _stop_relaying(self) -> None:
        """A workgroup gave up waiting, so the run's results are void."""
        self.linked.context.has_stalled = True
        warnings.warn(
            f"{self._device.adapter.name} stalled between two levels, so this run and later ones use barriers. "
            f"{VARIABLE}=relay uses them from the start",
            RuntimeWarning,
            stacklevel=2,
        )

    def _fill(self, inputs: Sequence[Sequence[Any]]) -> list[Buffer]:
        """Copy in what is on the host, and give the buffers of the external inputs."""
        copies: list[tuple[Array, Array]] = []
        externals = []
        for i, (target, samples) in enumerate(zip(self._inputs, inputs, strict=True)):
            if target is not None and isinstance(corner := samples[0], Corner):
                copies.append((corner.within(target[0]), corner.array))
            elif target is not None:
                copies += zip(target, samples, strict=True)
            elif isinstance(samples[0], Shot):
                parts, size = parcel(samples)
                externals.append(buffer := self._picture_buffer(i, size))
                memory = buffer.bytes()
                copies += [(memory[start : start + len(part)], part) for start, part in parts]
            else:
                [array] = samples
                array.check()
                externals.append(array.lease.buffer)
        copy_all(copies, takes_part=not self._pictures)
        return externals

    def _picture_buffer(self, position: int, size: int) -> Buffer:
        if position not in self._pictures or self._pictures[position].size < size:
            self._pictures.pop(position, None)
            self._recordings.clear()
            self._with_caches.clear()
            roomy = power_of_two(size, _LEAST_PICTURE_BYTES)
            with allocating(self._device, self.linked.schedule):
                self._pictures[position] = mapped_on_device(self._device, min(roomy, self.linked.binding_bytes))
        return self._pictures[position]

    def _recording(self, landing: Landing, externals: Sequence[Buffer], caches: GpuCaches | None) -> Recording:
        relays = self._can_relay and not self.linked.context.has_stalled
        key = relays, landing, *externals
        recordings = self._with_caches.setdefault(caches, {}) if caches else self._recordings
        if key not in recordings:
            if len(recordings) == _MAX_RECORDINGS:
                del recordings[next(iter(recordings))]
            pages: dict[Place, Sequence[Buffer | Region]] = {
                **self.pages,
                Place.DOWNLOAD: landing.pages,
                Place.EXTERNAL: externals,
            }
            pages[Place.CACHE] = [caches.regions[name] for name in self.linked.schedule.caches] if caches else []
            with allocating(self._device, self.linked.schedule):
                commands = Commands(self._device)
                if relays:
                    commands.clear(self.status.counters)
                launches = self.linked.launches(pages, self.status.buffer, relays)
                commands.launch(self.linked.context.pipelines, launches)
                recordings[key] = Recording(pages, commands.finish())
        return recordings[key]
