"""A session's kv caches in device memory. They share a few buffers, since a driver allows only so many."""

from __future__ import annotations

from collections.abc import Mapping

from ncnnpy.gpu.compile.arena import place_apart
from ncnnpy.gpu.ir.layout import Element, cache_layout
from ncnnpy.graph.node import Shape
from ncnnpy.vk.commands import Commands
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Memory, Region


class GpuCaches:
    """Positions are outermost in each, so the contents of a smaller cache are the start of a larger one."""

    def __init__(self, device: Device, shapes: Mapping[str, Shape], element: Element, old: GpuCaches | None) -> None:
        self.device, self.shapes, self.element = device, shapes, element
        storages = {name: cache_layout((1, *shape), element).storage for name, shape in shapes.items()}
        addresses, pages = place_apart(storages.values(), device.adapter.limits.binding_bytes)
        with device.in_use():
            buffers = [Buffer(device, size, Memory.DEVICE) for size in pages]
            self.regions = {
                name: Region(buffers[addresses[x].page], addresses[x].start, x.size) for name, x in storages.items()
            }
            if old:
                self._take_over(old)

    @property
    def is_lost(self) -> bool:
        return self.device.lost

    def copy(self) -> GpuCaches:
        return GpuCaches(self.device, self.shapes, self.element, self)

    def _take_over(self, old: GpuCaches) -> None:
        commands = Commands(self.device)
        for name, source in old.regions.items():
            same = source if old.element is self.element else self._widened(source)
            target = self.regions[name]
            commands.copy(same, target, 0, min(same.size, target.size))
        commands.finish().run()

    def _widened(self, halves: Region) -> Buffer:
        """By way of the host, since it happens once at the most."""
        narrow, wide = (Buffer(self.device, size, Memory.HOST) for size in (halves.size, 2 * halves.size))
        commands = Commands(self.device)
        commands.copy(halves, narrow, 0, halves.size)
        commands.finish().run()
        wide.bytes().view(self.element.dtype)[:] = narrow.bytes().view(Element.FLOAT16.dtype)
        return wide
