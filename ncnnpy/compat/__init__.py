"""The interface of the `ncnn` module, on top of ncnnpy.

Write `import ncnnpy.compat as ncnn`, or run an unedited program with `python -m ncnnpy.compat SCRIPT ARGS`.
"""

from ncnnpy.compat.allocators import (
    Allocator,
    PoolAllocator,
    UnlockedPoolAllocator,
    VkAllocator,
    VkBlobAllocator,
    VkStagingAllocator,
    VkWeightAllocator,
    VkWeightStagingAllocator,
)
from ncnnpy.compat.builtin import create_layer, layer_to_index
from ncnnpy.compat.devices import (
    GpuInfo,
    VulkanDevice,
    create_gpu_instance,
    destroy_gpu_instance,
    get_cpu_count,
    get_default_gpu_index,
    get_gpu_count,
    get_gpu_device,
    get_gpu_info,
)
from ncnnpy.compat.extractor import Extractor
from ncnnpy.compat.functions import (
    BorderType,
    copy_cut_border,
    copy_make_border,
    flatten,
    resize_bicubic,
    resize_bilinear,
    resize_nearest,
)
from ncnnpy.compat.layer import Layer
from ncnnpy.compat.mat import Mat
from ncnnpy.compat.net import Blob, Net
from ncnnpy.compat.options import Option
from ncnnpy.compat.settings import DataReaderFromEmpty, ModelBin, ModelBinFromMatArray, ParamDict

__version__ = "1.0.20261020"
"""The release of ncnn whose interface this is."""

# Programs only ask for these to choose `num_threads`, which has no effect.
get_big_cpu_count = get_physical_cpu_count = get_physical_big_cpu_count = get_cpu_count

__all__ = [
    "Allocator",
    "Blob",
    "BorderType",
    "DataReaderFromEmpty",
    "Extractor",
    "GpuInfo",
    "Layer",
    "Mat",
    "ModelBin",
    "ModelBinFromMatArray",
    "Net",
    "Option",
    "ParamDict",
    "PoolAllocator",
    "UnlockedPoolAllocator",
    "VkAllocator",
    "VkBlobAllocator",
    "VkStagingAllocator",
    "VkWeightAllocator",
    "VkWeightStagingAllocator",
    "VulkanDevice",
    "__version__",
    "copy_cut_border",
    "copy_make_border",
    "create_gpu_instance",
    "create_layer",
    "destroy_gpu_instance",
    "flatten",
    "get_big_cpu_count",
    "get_cpu_count",
    "get_default_gpu_index",
    "get_gpu_count",
    "get_gpu_device",
    "get_gpu_info",
    "get_physical_big_cpu_count",
    "get_physical_cpu_count",
    "layer_to_index",
    "resize_bicubic",
    "resize_bilinear",
    "resize_nearest",
]
