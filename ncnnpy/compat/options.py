"""ncnn's options, and the device and precision that they ask for."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ncnnpy.compat.allocators import Allocator, VkAllocator
from ncnnpy.compat.devices import VulkanDevice, get_cpu_count, get_default_gpu_index, get_gpu_count
from ncnnpy.compat.status import note
from ncnnpy.runtime import backends
from ncnnpy.runtime.choice import why_no_gpu


@dataclass(slots=True, eq=False)
class Option:
    """Only the first three have an effect: the others tune ncnn's own kernels and memory."""

    use_vulkan_compute: bool = False
    use_fp16_storage: bool = True
    use_fp16_arithmetic: bool = True

    lightmode: bool = True
    num_threads: int = field(default_factory=get_cpu_count)
    openmp_blocktime: int = 20
    blob_allocator: Allocator | None = None
    workspace_allocator: Allocator | None = None
    blob_vkallocator: VkAllocator | None = None
    workspace_vkallocator: VkAllocator | None = None
    staging_vkallocator: VkAllocator | None = None
    use_bf16_packed: bool = False
    use_bf16_storage: bool = False
    use_fp16_packed: bool = True
    use_int8_arithmetic: bool = True
    use_int8_inference: bool = True
    use_int8_packed: bool = True
    use_int8_storage: bool = True
    use_packing_layout: bool = True
    use_sgemm_convolution: bool = True
    use_subgroup_ops: bool = True
    use_tensor_storage: bool = False
    use_winograd_convolution: bool = True
    use_winograd23_convolution: bool = True
    use_winograd43_convolution: bool = True
    use_winograd63_convolution: bool = True


def choose_device(opt: Option, vkdev: VulkanDevice | None) -> str:
    if device := os.environ.get("NCNNPY_DEVICE"):
        return device
    if not opt.use_vulkan_compute:
        return "cpu"
    if not get_gpu_count():
        note(f"running on the CPU, because {why_no_gpu()}")
        return "cpu"
    return f"vulkan:{vkdev.index if vkdev else get_default_gpu_index()}"


def choose_precision(opt: Option, device: str) -> str:
    """As in ncnn, the options permit fp16 and do not demand it."""
    if precision := os.environ.get("NCNNPY_PRECISION"):
        return precision
    if not opt.use_fp16_storage:
        return "fp32"
    if opt.use_fp16_arithmetic:
        return "auto"
    _, info = backends.open_backend(device, "fp32")
    return "fp16-storage" if "fp16-storage" in info.precisions else "fp32"
