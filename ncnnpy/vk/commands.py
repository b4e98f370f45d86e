"""Command buffers that are recorded once and submitted many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.laps import lap
from ncnnpy.vk.api import Handle, Struct, array, call, create, struct, vk
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import Buffer, Region, release_with
from ncnnpy.vk.pipelines import STORAGE_BINDINGS, Pipelines
from ncnnpy.vk.user_launch import UserLaunch

Result = TypeVar("Result")

_UNIFORM_BYTES = 256


class Bindings(NamedTuple):
    storage: tuple[Buffer | Region, ...]
    """One for each storage binding."""
    uniform: Buffer
    uniform_offset: int = 0


class Launch(NamedTuple):
    pipeline: Handle
    bindings: Bindings
    pushed: bytes
    groups: tuple[int, int, int]
    after_barrier: bool
    starts_submit: bool = False


class Commands:
    """A command buffer for each submit, and a fence. It keeps alive all that it refers to."""

    def __init__(self, device: Device) -> None:
        release_abandoned()
        self._device = device
        self._kept: list[Any] = []
        self._objects: list[tuple[str, Handle]] = []
        release_with(self, device, self._objects)
        self._pool = self._create("CommandPool", queueFamilyIndex=device.adapter.queue_family)
        self._fences = vk().ffi.new("VkFence[]", [self._create("Fence")])
        self._stamps: tuple[Handle, int] | None = None
        self._earlier_work: list[Struct] = []
        self._waited = 0.0
        self._is_clearing = False
        self._begin()

    def _begin(self) -> None:
        buffers = array("VkCommandBuffer", 1)
        info = struct("CommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        call("vkAllocateCommandBuffers", self._device.handle, info.pointer, buffers.pointer)
        self._buffer = buffers.pointer[0]
        self._work = struct("SubmitInfo", commandBufferCount=1, pCommandBuffers=buffers)
        call("vkBeginCommandBuffer", self._buffer, struct("CommandBufferBeginInfo").pointer)

    def _create(self, kind: str, **fields: Any) -> Handle:
        handle = create(kind, self._device.handle, struct(f"{kind}CreateInfo", **fields))
        self._objects.append((kind, handle))
        return handle

    def copy(self, source: Buffer | Region, target: Buffer | Region, offset: int, size: int) -> None:
        """The first `size` bytes of `source`, to `offset` in `target`."""
        self._kept += source, target
        region = struct("BufferCopy", srcOffset=source.offset, dstOffset=target.offset + offset, size=size)
        vk().lib.vkCmdCopyBuffer(self._buffer, source.handle, target.handle, 1, region.pointer)

    def clear(self, region: Region) -> None:
        """Zeros, which the dispatches after the next barrier see."""
        self._kept.append(region)
        vk().lib.vkCmdFillBuffer(self._buffer, region.handle, region.offset, region.size, 0)
        self._is_clearing = True

    def launch(self, pipelines: Pipelines, launches: Sequence[Launch | UserLaunch], timed: bool = False) -> None:
        """Record dispatches. If `timed`, each runs alone, between two timestamps."""
        lib, null, buffer = vk().lib, vk().ffi.NULL, self._buffer
        point, stage = vk().VK_PIPELINE_BIND_POINT_COMPUTE, vk().VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
        write, read = vk().VK_ACCESS_SHADER_WRITE_BIT, vk().VK_ACCESS_SHADER_READ_BIT
        usual = stage, struct("MemoryBarrier", srcAccessMask=write, dstAccessMask=read | write)
        writes, stages = write | vk().VK_ACCESS_TRANSFER_WRITE_BIT, stage | vk().VK_PIPELINE_STAGE_TRANSFER_BIT
        after_clear = stages, struct("MemoryBarrier", srcAccessMask=writes, dstAccessMask=read | write)
        sets = self._descriptor_sets(pipelines, list(dict.fromkeys(x.bindings for x in launches if type(x) is Launch)))
        if timed:
            pool = self._create("QueryPool", queryType=vk().VK_QUERY_TYPE_TIMESTAMP, queryCount=len(launches) + 1)
            self._stamps = pool, len(launches) + 1
            lib.vkCmdResetQueryPool(buffer, pool, 0, len(launches) + 1)
            lib.vkCmdWriteTimestamp(buffer, stage, pool, 0)
        pipeline = bindings = None
        for count, launch in enumerate(launches, 1):
            if launch.starts_submit:
                self.finish()
                self._earlier_work.append(self._work)
                self._begin()
                buffer, pipeline, bindings = self._buffer, None, None
            if launch.after_barrier or timed:
                before, barrier = after_clear if self._is_clearing else usual
                lib.vkCmdPipelineBarrier(buffer, before, stage, 0, 1, barrier.pointer, 0, null, 0, null)
                self._is_clearing = False
            if isinstance(launch, UserLaunch):
                launch.record(buffer)
                self._kept.append(launch)
                pipeline = bindings = None
            else:
                if launch.pipeline is not pipeline:
                    lib.vkCmdBindPipeline(buffer, point, pipeline := launch.pipeline)
                if launch.bindings != bindings:
                    lib.vkCmdBindDescriptorSets(
                        buffer, point, pipelines.layout, 0, 1, sets[bindings := launch.bindings], 0, null
                    )
                lib.vkCmdPushConstants(
                    buffer, pipelines.layout, vk().VK_SHADER_STAGE_COMPUTE_BIT, 0, len(launch.pushed), launch.pushed
                )
                lib.vkCmdDispatch(buffer, *launch.groups)
            if timed:
                lib.vkCmdWriteTimestamp(buffer, stage, pool, count)

    def _descriptor_sets(self, pipelines: Pipelines, wanted: Sequence[Bindings]) -> dict[Bindings, Any]:
        """A pointer to one descriptor set for each of `wanted`."""
        if not wanted:
            return {}
        ffi, device, count = vk().ffi, self._device.handle, len(wanted)
        storage, uniform = vk().VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk().VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
        sizes = array("VkDescriptorPoolSize", [[storage, STORAGE_BINDINGS * count], [uniform, count]])
        pool = self._create("DescriptorPool", maxSets=count, poolSizeCount=2, pPoolSizes=sizes)
        layouts = array("VkDescriptorSetLayout", [pipelines.set_layout] * count)
        info = struct("DescriptorSetAllocateInfo", descriptorPool=pool, descriptorSetCount=count, pSetLayouts=layouts)
        sets = ffi.new("VkDescriptorSet[]", count)
        call("vkAllocateDescriptorSets", device, info.pointer, sets)
        self._kept += wanted, sets, pipelines
        for handle, bindings in zip(sets, wanted, strict=True):
            whole = [[buffer.handle, buffer.offset, buffer.size] for buffer in bindings.storage]
            window = [[bindings.uniform.handle, bindings.uniform_offset, _UNIFORM_BYTES]]
            for first, kind, ranges in ((0, storage, whole), (STORAGE_BINDINGS, uniform, window)):
                update = struct(
                    "WriteDescriptorSet",
                    dstSet=handle,
                    dstBinding=first,
                    descriptorCount=len(ranges),
                    descriptorType=kind,
                    pBufferInfo=array("VkDescriptorBufferInfo", ranges),
                )
                vk().lib.vkUpdateDescriptorSets(device, 1, update.pointer, 0, ffi.NULL)
        return {bindings: sets + i for i, bindings in enumerate(wanted)}

    def finish(self) -> Commands:
        """End the recording. What it writes is then visible to the host and to later commands."""
        v = vk()
        writes = v.VK_ACCESS_SHADER_WRITE_BIT | v.VK_ACCESS_TRANSFER_WRITE_BIT
        reads = v.VK_ACCESS_HOST_READ_BIT | v.VK_ACCESS_SHADER_READ_BIT | v.VK_ACCESS_UNIFORM_READ_BIT
        reads |= v.VK_ACCESS_TRANSFER_READ_BIT
        barrier = struct("MemoryBarrier", srcAccessMask=writes, dstAccessMask=reads | v.VK_ACCESS_SHADER_WRITE_BIT)
        before = v.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | v.VK_PIPELINE_STAGE_TRANSFER_BIT
        after = before | v.VK_PIPELINE_STAGE_HOST_BIT
        v.lib.vkCmdPipelineBarrier(self._buffer, before, after, 0, 1, barrier.pointer, 0, v.ffi.NULL, 0, v.ffi.NULL)
        call("vkEndCommandBuffer", self._buffer)
        return self

    def submit(self) -> None:
        """Of several submits, all but the last are waited for, which gives the desktop its turn on the GPU."""
        for work in self._earlier_work:
            self._device.submit(work, self._fences)
            self.wait()
        self._device.submit(self._work, self._fences)

    def wait(self) -> None:
        try:
            self._waited = self._device.wait(self._fences, self._waited)
        except BaseException:
            _abandoned.add(self)
            raise

    def run(self, meanwhile: Callable[[], Result] | None = None) -> Result | None:
        """What `meanwhile` gives, which is called while the device works."""
        try:
            self.submit()
            result = meanwhile() if meanwhile else None
            lap("submit")
            self.wait()
            lap("wait")
        except (KeyboardInterrupt, MemoryError):  # They can also come between the two.
            _abandoned.add(self)
            raise
        return result

    @property
    def is_busy(self) -> bool:
        return self._device.is_busy(self._fences)

    def seconds(self) -> Array:
        """How long each timed dispatch took in the last run."""
        assert self._stamps
        pool, count = self._stamps
        ticks = np.empty(count, np.uint64)
        flags = vk().VK_QUERY_RESULT_64_BIT | vk().VK_QUERY_RESULT_WAIT_BIT
        call(
            "vkGetQueryPoolResults",
            self._device.handle,
            pool,
            0,
            count,
            ticks.nbytes,
            vk().ffi.from_buffer(ticks),
            8,
            flags,
        )
        return np.diff(ticks) * (self._device.adapter.timestamp_ns * 1e-9)


_abandoned: set[Commands] = set()
"""Commands that nobody waits for any more. The device may still be running them, so their memory has to stay."""


def release_abandoned() -> None:
    """Let go of those that have ended."""
    _abandoned.difference_update([x for x in _abandoned.copy() if not x.is_busy])
