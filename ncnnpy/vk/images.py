"""Images, which only users' shaders ask for. Each mirrors a run of a buffer for the length of one dispatch."""

from __future__ import annotations

from typing import NamedTuple

from ncnnpy.errors import DeviceError
from ncnnpy.vk.api import Handle, call, create, struct, vk
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Memory, allocate, release_with

GENERAL = 1
"""The one VkImageLayout that serves copies and shaders alike."""

_FORMATS = {(1, 2): "R16", (4, 2): "R16G16B16A16", (1, 4): "R32", (4, 4): "R32G32B32A32"}
_COPIED, _SAMPLED, _STORAGE = 0x1 | 0x2, 0x4, 0x8
_COLOR = 1
_WHOLE = {"aspectMask": _COLOR, "levelCount": 1, "layerCount": 1}


class Texels(NamedTuple):
    """What an image holds."""

    axes: int
    extent: tuple[int, int, int]
    channels: int
    channel_bytes: int


class Image:
    def __init__(self, device: Device, texels: Texels, sampled: bool) -> None:
        lib = vk().lib
        self._extent = texels.extent
        name = _FORMATS[texels.channels, texels.channel_bytes]
        kind, form = texels.axes - 1, getattr(vk(), f"VK_FORMAT_{name}_SFLOAT")
        usage = _COPIED | (_SAMPLED if sampled else _STORAGE)
        offered = struct("ImageFormatProperties").pointer
        if lib.vkGetPhysicalDeviceImageFormatProperties(device.adapter.handle, form, kind, 0, usage, 0, offered):
            raise DeviceError(f"{device.adapter.name} has no {texels.axes}D images of the format {name}")
        most = offered.maxExtent.width, offered.maxExtent.height, offered.maxExtent.depth
        if any(n > limit for n, limit in zip(texels.extent, most, strict=True)):
            raise DeviceError(f"an image of {texels.extent} texels is beyond the {most} of {device.adapter.name}")

        objects: list[tuple[str, Handle]] = []
        release_with(self, device, objects)
        counts = {"mipLevels": 1, "arrayLayers": 1, "samples": 1}
        info = struct("ImageCreateInfo", imageType=kind, format=form, extent=texels.extent, usage=usage, **counts)
        self._handle = create("Image", device.handle, info)
        objects.append(("Image", self._handle))
        needs = struct("MemoryRequirements").pointer
        lib.vkGetImageMemoryRequirements(device.handle, self._handle, needs)
        objects.insert(0, ("Memory", allocation := allocate(device, needs, Memory.DEVICE)))
        call("vkBindImageMemory", device.handle, self._handle, allocation, 0)
        info = struct("ImageViewCreateInfo", image=self._handle, viewType=kind, format=form, subresourceRange=_WHOLE)
        self.view = create("ImageView", device.handle, info)
        objects.append(("ImageView", self.view))

    def discard(self, commands: Handle) -> None:
        """Record the change to the GENERAL layout, which forgets what the last run left."""
        v = vk()
        stages = v.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | v.VK_PIPELINE_STAGE_TRANSFER_BIT
        barrier = struct(
            "ImageMemoryBarrier",
            srcAccessMask=v.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=v.VK_ACCESS_MEMORY_READ_BIT | v.VK_ACCESS_MEMORY_WRITE_BIT,
            newLayout=GENERAL,
            image=self._handle,
            subresourceRange=_WHOLE,
        )
        v.lib.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, v.ffi.NULL, 0, v.ffi.NULL, 1, barrier.pointer)

    def fill(self, commands: Handle, buffer: Handle, offset: int) -> None:
        vk().lib.vkCmdCopyBufferToImage(commands, buffer, self._handle, GENERAL, 1, self._region(offset))

    def drain(self, commands: Handle, buffer: Handle, offset: int) -> None:
        vk().lib.vkCmdCopyImageToBuffer(commands, self._handle, GENERAL, buffer, 1, self._region(offset))

    def _region(self, offset: int) -> Handle:
        layer = {"aspectMask": _COLOR, "layerCount": 1}
        return struct("BufferImageCopy", bufferOffset=offset, imageSubresource=layer, imageExtent=self._extent).pointer
