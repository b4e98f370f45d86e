"""Pipeline layouts. The built-in shaders share one; a user's shader gets the one that its SPIR-V asks for."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from ncnnpy.vk.api import Handle, array, create, struct, vk


class Descriptor(IntEnum):
    """The numbers are those of VkDescriptorType."""

    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7


class Signature(NamedTuple):
    descriptors: tuple[tuple[int, int], ...]
    """The number and the VkDescriptorType of each binding."""
    push_bytes: int


def create_layouts(device: Handle, signature: Signature) -> tuple[Handle, Handle]:
    """The descriptor set layout and the pipeline layout."""
    stage = vk().VK_SHADER_STAGE_COMPUTE_BIT
    bindings = array("VkDescriptorSetLayoutBinding", [[i, kind, 1, stage] for i, kind in signature.descriptors])
    info = struct("DescriptorSetLayoutCreateInfo", bindingCount=len(signature.descriptors), pBindings=bindings)
    set_layout = create("DescriptorSetLayout", device, info)
    info = struct(
        "PipelineLayoutCreateInfo",
        setLayoutCount=1,
        pSetLayouts=array("VkDescriptorSetLayout", [set_layout]),
        pushConstantRangeCount=int(signature.push_bytes > 0),
        pPushConstantRanges=struct("PushConstantRange", stageFlags=stage, size=signature.push_bytes),
    )
    return set_layout, create("PipelineLayout", device, info)
