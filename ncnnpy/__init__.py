"""Run ncnn models on any Vulkan GPU.

net = ncnnpy.load("model.param")
scores = net.run({"data": array})["prob"]
"""

from typing import TYPE_CHECKING

from ncnnpy.arrays import DeviceArray
from ncnnpy.errors import DeviceError, Error, InputError, ModelError, PrecisionError, ShapeError
from ncnnpy.format.weights import SeededWeights
from ncnnpy.net import Net, load
from ncnnpy.runtime.backends import DeviceInfo, devices
from ncnnpy.runtime.plan import Plan

if TYPE_CHECKING:
    from ncnnpy.tasks.public import (
        Box,
        Class,
        Classification,
        Detections,
        Embedding,
        Mask,
        Predictor,
        RawOutputs,
        Rendering,
        Result,
        Segmentation,
        Text,
    )

__version__ = "0.1.0"

__all__ = [
    "Box",
    "Class",
    "Classification",
    "Detections",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "Embedding",
    "Error",
    "InputError",
    "Mask",
    "ModelError",
    "Net",
    "Plan",
    "PrecisionError",
    "Predictor",
    "RawOutputs",
    "Rendering",
    "Result",
    "SeededWeights",
    "Segmentation",
    "ShapeError",
    "Text",
    "__version__",
    "devices",
    "load",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        """`Predictor` and its results need Pillow, which a program that only runs arrays should not wait for."""
        if name not in __all__:
            raise AttributeError(f"module 'ncnnpy' has no attribute {name!r}")
        from ncnnpy.tasks import public

        return getattr(public, name)
