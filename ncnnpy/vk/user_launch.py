"""One launch of a user's shader, with a descriptor set and images of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ncnnpy.vk.api import Handle, array, call, create, struct, vk
from ncnnpy.vk.images import GENERAL, Image, Texels
from ncnnpy.vk.memory import Buffer, release_with
from ncnnpy.vk.pipelines import Pipelines, PipelineSpec
from ncnnpy.vk.signature import Descriptor


class Resource(NamedTuple):
    """The run of a buffer that stands behind one binding."""

    buffer: Buffer
    offset: int
    size: int
    texels: Texels | None
    """Set if the shader sees it as an image."""
    read: bool
    written: bool


class UserLaunch:
    """`resources` are in the order of the recipe's descriptors."""

    def __init__(
        self,
        pipelines: Pipelines,
        recipe: PipelineSpec,
        resources: Sequence[Resource],
        pushed: bytes,
        groups: tuple[int, int, int],
        after_barrier: bool,
        starts_submit: bool,
    ) -> None:
        device, signature = pipelines.device, recipe.signature
        self.after_barrier, self.starts_submit = after_barrier, starts_submit
        self._device, self._pushed, self._groups = device, pushed, groups
        self._pipeline = pipelines.get([recipe])[recipe]
        self._resources = resources
        self._objects: list[tuple[str, Handle]] = []
        release_with(self, device, self._objects)
        self._images: list[tuple[Image, Resource]] = []
        kinds = [kind for _, kind in signature.descriptors]
        self._only_storage = set(kinds) == {Descriptor.STORAGE_BUFFER}

        set_layout, self._layout = pipelines.layouts[signature]
        sizes = array("VkDescriptorPoolSize", [[kind, 1] for kind in kinds])
        pool = self._create("DescriptorPool", maxSets=1, poolSizeCount=len(kinds), pPoolSizes=sizes)
        wanted = array("VkDescriptorSetLayout", [set_layout])
        info = struct("DescriptorSetAllocateInfo", descriptorPool=pool, descriptorSetCount=1, pSetLayouts=wanted)
        self._sets = vk().ffi.new("VkDescriptorSet *")
        call("vkAllocateDescriptorSets", device.handle, info.pointer, self._sets)
        for (number, kind), resource in zip(signature.descriptors, resources, strict=True):
            place = {"dstSet": self._sets[0], "dstBinding": number, "descriptorCount": 1, "descriptorType": kind}
            update = struct("WriteDescriptorSet", **place, **self._describe(kind, resource))
            vk().lib.vkUpdateDescriptorSets(device.handle, 1, update.pointer, 0, vk().ffi.NULL)

    def _create(self, kind: str, **fields: Any) -> Handle:
        self._objects.append((kind, create(kind, self._device.handle, struct(f"{kind}CreateInfo", **fields))))
        return self._objects[-1][1]

    def _describe(self, kind: int, resource: Resource) -> dict[str, Any]:
        if resource.texels is None:
            run = [resource.buffer.handle, resource.offset, resource.size]
            return {"pBufferInfo": array("VkDescriptorBufferInfo", [run])}
        image = Image(self._device, resource.texels, sampled=kind != Descriptor.STORAGE_IMAGE)
        self._images.append((image, resource))
        sampler = vk().ffi.NULL
        if kind == Descriptor.COMBINED_IMAGE_SAMPLER:
            edges = {f"addressMode{axis}": vk().VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for axis in "UVW"}
            sampler = self._create("Sampler", **edges)
        return {"pImageInfo": struct("DescriptorImageInfo", sampler=sampler, imageView=image.view, imageLayout=GENERAL)}

    def record(self, commands: Handle) -> None:
        """The plan's barriers only cover storage buffers, so other bindings bring their own."""
        lib, point = vk().lib, vk().VK_PIPELINE_BIND_POINT_COMPUTE
        if not self._only_storage:
            _wait_for_all(commands)
        for image, resource in self._images:
            image.discard(commands)
            if resource.read:
                image.fill(commands, resource.buffer.handle, resource.offset)
        if self._images:
            _wait_for_all(commands)
        lib.vkCmdBindPipeline(commands, point, self._pipeline)
        lib.vkCmdBindDescriptorSets(commands, point, self._layout, 0, 1, self._sets, 0, vk().ffi.NULL)
        if pushed := self._pushed:
            lib.vkCmdPushConstants(commands, self._layout, vk().VK_SHADER_STAGE_COMPUTE_BIT, 0, len(pushed), pushed)
        lib.vkCmdDispatch(commands, *self._groups)
        if self._images:
            _wait_for_all(commands)
        if results := [(image, resource) for image, resource in self._images if resource.written]:
            for image, resource in results:
                image.drain(commands, resource.buffer.handle, resource.offset)
            _wait_for_all(commands)


def _wait_for_all(commands: Handle) -> None:
    v = vk()
    stages = v.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | v.VK_PIPELINE_STAGE_TRANSFER_BIT
    write, read = v.VK_ACCESS_MEMORY_WRITE_BIT, v.VK_ACCESS_MEMORY_READ_BIT
    barrier = struct("MemoryBarrier", srcAccessMask=write, dstAccessMask=read | write)
    v.lib.vkCmdPipelineBarrier(commands, stages, stages, 0, 1, barrier.pointer, 0, v.ffi.NULL, 0, v.ffi.NULL)
